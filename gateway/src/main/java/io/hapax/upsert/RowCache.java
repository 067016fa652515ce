package io.hapax.upsert;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import io.hapax.dictionary.KeyIds;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * The hot rows of all primary-key tables, bounded by their bytes together. Rows of neighbouring key ids share a {@link
 * RowPage} and are evicted together, since an entry for each row costs the cache and the collector more than all the rest
 * of an upsert. Thread-safe, except that a section is changed only under its {@link UpsertCache}'s write lock.
 */
public final class RowCache {
    private static final int ENTRY_OVERHEAD_BYTES = 112;
    private static final int KEY_ID_BITS = 40;

    /** Odd, so that multiplying by it keeps ids distinct. It spreads their hash codes, which the buckets would share. */
    static final long SPREAD = 0x9E37_79B9_7F4A_7C15L;

    /** Its inverse. */
    private static final long UNSPREAD = 0xF1DE_83E1_9937_733DL;

    private final Cache<Long, RowPage> pages;
    private final AtomicLong sections = new AtomicLong();

    public RowCache(long maxBytes) {
        pages = Caffeine.newBuilder()
                .maximumWeight(maxBytes)
                .<Long, RowPage>weigher((key, page) -> page.heapBytes() + ENTRY_OVERHEAD_BYTES)
                .executor(Runnable::run)
                .build();
    }

    Section newSection() {
        return new Section(sections.incrementAndGet() << KEY_ID_BITS);
    }

    /** One table's rows, by the dictionary ids of their keys. */
    final class Section {
        private final long prefix;

        private Section(long prefix) {
            this.prefix = prefix;
        }

        /** Each key's row, or null. Finding all pages first lets the processor load several rows at once. */
        byte[] @Nullable [] get(long[] keyIds) {
            var found = new RowPage[keyIds.length];
            for (int i = 0; i < keyIds.length; i++) {
                found[i] = keyIds[i] == KeyIds.NONE ? null : pages.getIfPresent(keyOf(keyIds[i]));
            }
            var rows = new byte[keyIds.length][];
            for (int i = 0; i < keyIds.length; i++) {
                rows[i] = found[i] == null ? null : found[i].get(placeOf(keyIds[i]));
            }
            return rows;
        }

        void put(long keyId, byte[] row) {
            Long key = keyOf(keyId);
            // Only reading makes a page hot. A row is mostly read just before it is put.
            RowPage known = pages.policy().getIfPresentQuietly(key);
            RowPage page = known == null ? new RowPage() : known;
            if (page.put(placeOf(keyId), row)) {
                // Only a write makes the cache weigh it again.
                pages.put(key, page);
            }
        }

        void remove(long keyId) {
            RowPage page = pages.getIfPresent(keyOf(keyId));
            if (page != null && page.remove(placeOf(keyId))) {
                pages.invalidate(keyOf(keyId));
            }
        }

        void clear() {
            pages.asMap().keySet().removeIf(key -> (key * UNSPREAD & -1L << KEY_ID_BITS) == prefix);
        }

        private long keyOf(long keyId) {
            return (prefix | keyId / RowPage.ROWS) * SPREAD;
        }

        private static int placeOf(long keyId) {
            return (int) (keyId % RowPage.ROWS);
        }
    }
}
