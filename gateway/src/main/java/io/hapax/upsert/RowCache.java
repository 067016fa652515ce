package io.hapax.upsert;

import static java.util.Objects.requireNonNull;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import io.hapax.dictionary.KeyIds;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * The hot rows of all primary-key tables, bounded by their bytes together. Rows of neighbouring key ids share a {@link
 * RowPage} and are evicted together, since an entry for each row costs the cache and the collector more than all the rest
 * of an upsert. Caffeine only chooses what to evict: ids are dense, so a page table finds a page with fewer cache misses.
 * Thread-safe, except that a section is changed only under its {@link UpsertCache}'s write lock.
 */
public final class RowCache {
    private static final int ENTRY_OVERHEAD_BYTES = 144;
    private static final int KEY_ID_BITS = 40;
    private static final int PAGES_PER_TABLE = 256;
    private static final int ROWS_PER_TABLE = PAGES_PER_TABLE * RowPage.ROWS;

    /** Telling Caffeine of a read costs more than the read. A sample shows as well which pages are hot. */
    private static final int READS_PER_SAMPLE = 7;

    /** Odd, so that multiplying by it keeps ids distinct. It spreads their hash codes, which the buckets would share. */
    static final long SPREAD = 0x9E37_79B9_7F4A_7C15L;

    /** Its inverse. */
    private static final long UNSPREAD = 0xF1DE_83E1_9937_733DL;

    private final Cache<Long, Entry> entries;
    private final AtomicLong sections = new AtomicLong();

    /** Read without its lock: a page that is found just after its eviction is as current as before. */
    private static final class PageTable {
        final @Nullable RowPage[] pages = new RowPage[PAGES_PER_TABLE];

        synchronized void link(int slot, RowPage page) {
            pages[slot] = page;
        }

        synchronized void unlink(int slot, RowPage page) {
            if (page.equals(pages[slot])) {
                pages[slot] = null;
            }
        }
    }

    /** A page, and its slot in a page table. */
    private record Entry(RowPage page, PageTable table, int slot) {
        void unlink() {
            table.unlink(slot, page);
        }
    }

    public RowCache(long maxBytes) {
        entries = Caffeine.newBuilder()
                .maximumWeight(maxBytes)
                .<Long, Entry>weigher((key, entry) -> entry.page.heapBytes() + ENTRY_OVERHEAD_BYTES)
                .evictionListener((key, entry, cause) -> requireNonNull(entry).unlink())
                .executor(Runnable::run)
                .build();
    }

    Section newSection() {
        return new Section(sections.incrementAndGet() << KEY_ID_BITS);
    }

    /** One table's rows, by the dictionary ids of their keys. */
    final class Section {
        private final long prefix;
        private final Map<Long, PageTable> tables = new ConcurrentHashMap<>();

        @SuppressWarnings("UnusedVariable") // Keeps the compiler from dropping the loads that only warm the cache.
        private int touched;

        private Section(long prefix) {
            this.prefix = prefix;
        }

        /** Each key's row, or null. */
        byte[] @Nullable [] get(long[] keyIds) {
            @Nullable RowPage[] pages = pagesOf(keyIds);
            var rows = new byte[keyIds.length][];
            for (int i = 0; i < keyIds.length; i++) {
                rows[i] = pages[i] == null ? null : pages[i].get(placeOf(keyIds[i]));
            }
            int firstSample = ThreadLocalRandom.current().nextInt(READS_PER_SAMPLE);
            for (int i = firstSample; i < keyIds.length; i += READS_PER_SAMPLE) {
                if (rows[i] != null) {
                    var unused = entries.getIfPresent(keyOf(keyIds[i]));
                }
            }
            return rows;
        }

        /** Speeds up the puts of these keys that follow. */
        void touch(long[] keyIds) {
            var unused = pagesOf(keyIds);
        }

        /** Also loads the rows into the processor's cache, in a loop so bare that the misses overlap. */
        private @Nullable RowPage[] pagesOf(long[] keyIds) {
            @Nullable RowPage[] pages = new RowPage[keyIds.length];
            for (int i = 0; i < keyIds.length; i++) {
                pages[i] = keyIds[i] == KeyIds.NONE ? null : pageOf(keyIds[i]);
            }
            int sum = 0;
            for (int i = 0; i < keyIds.length; i++) {
                sum += pages[i] == null ? 0 : pages[i].touch(placeOf(keyIds[i]));
            }
            touched = sum;
            return pages;
        }

        private @Nullable RowPage pageOf(long keyId) {
            var table = tables.get(tableOf(keyId));
            return table == null ? null : table.pages[slotOf(keyId)];
        }

        void put(long keyId, byte[] row) {
            RowPage known = pageOf(keyId);
            RowPage page = known == null ? new RowPage() : known;
            if (page.put(placeOf(keyId), row)) {
                var table = tables.computeIfAbsent(tableOf(keyId), any -> new PageTable());
                if (known == null) {
                    table.link(slotOf(keyId), page);
                }
                // Only a write makes the cache weigh it again.
                entries.put(keyOf(keyId), new Entry(page, table, slotOf(keyId)));
            }
        }

        void remove(long keyId) {
            RowPage page = pageOf(keyId);
            if (page != null && page.remove(placeOf(keyId))) {
                Entry entry = entries.asMap().remove(keyOf(keyId));
                if (entry != null) {
                    entry.unlink();
                }
            }
        }

        void clear() {
            tables.clear();
            entries.asMap().keySet().removeIf(key -> (key * UNSPREAD & -1L << KEY_ID_BITS) == prefix);
        }

        private long keyOf(long keyId) {
            return (prefix | keyId / RowPage.ROWS) * SPREAD;
        }

        private static long tableOf(long keyId) {
            return keyId / ROWS_PER_TABLE * SPREAD;
        }

        private static int slotOf(long keyId) {
            return (int) (keyId / RowPage.ROWS % PAGES_PER_TABLE);
        }

        private static int placeOf(long keyId) {
            return (int) (keyId % RowPage.ROWS);
        }
    }
}
