package io.hapax.upsert;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import io.hapax.dictionary.KeyIds;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * The hot rows of all primary-key tables, bounded by their bytes together. Rows of neighbouring slots share a {@link
 * RowPage} and are evicted together, since an entry for each row costs the cache and the collector more than all the rest
 * of an upsert. Thread-safe, except that a section is changed only under its {@link UpsertCache}'s write lock.
 */
public final class RowCache {
    private static final int ENTRY_OVERHEAD_BYTES = 112;
    private static final int SLOT_BITS = 40;

    /** Odd, so that multiplying by it keeps slots distinct. It spreads their hash codes, which the shards would share. */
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
        return new Section(sections.incrementAndGet() << SLOT_BITS);
    }

    /** One mirror's rows, by slot. */
    final class Section {
        private final long prefix;

        private Section(long prefix) {
            this.prefix = prefix;
        }

        /** Each slot's row, or null. Finding all pages first lets the processor load several rows at once. */
        byte[] @Nullable [] get(long[] slots) {
            var found = new RowPage[slots.length];
            for (int i = 0; i < slots.length; i++) {
                found[i] = slots[i] == KeyIds.NONE ? null : pages.getIfPresent(keyOf(slots[i]));
            }
            var rows = new byte[slots.length][];
            for (int i = 0; i < slots.length; i++) {
                rows[i] = found[i] == null ? null : found[i].get(placeOf(slots[i]));
            }
            return rows;
        }

        void put(long slot, byte[] row) {
            Long key = keyOf(slot);
            // Only reading makes a page hot. A row is mostly read just before it is put.
            RowPage known = pages.policy().getIfPresentQuietly(key);
            RowPage page = known == null ? new RowPage() : known;
            if (page.put(placeOf(slot), row)) {
                // Only a write makes the cache weigh it again.
                pages.put(key, page);
            }
        }

        void remove(long slot) {
            RowPage page = pages.getIfPresent(keyOf(slot));
            if (page != null && page.remove(placeOf(slot))) {
                pages.invalidate(keyOf(slot));
            }
        }

        void clear() {
            pages.asMap().keySet().removeIf(key -> (key * UNSPREAD & -1L << SLOT_BITS) == prefix);
        }

        private long keyOf(long slot) {
            return (prefix | slot / RowPage.ROWS) * SPREAD;
        }

        private static int placeOf(long slot) {
            return (int) (slot % RowPage.ROWS);
        }
    }
}
