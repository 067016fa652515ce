package io.hapax.guard;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** The hot rows of all primary-key tables, bounded by their bytes together. Thread-safe. */
public final class RowCache {
    private static final int ENTRY_OVERHEAD_BYTES = 112;
    private static final int SLOT_BITS = 40;

    /** Odd, so that multiplying by it keeps slots distinct. It spreads their hash codes, which the shards would share. */
    static final long SPREAD = 0x9E37_79B9_7F4A_7C15L;

    /** Its inverse. */
    private static final long UNSPREAD = 0xF1DE_83E1_9937_733DL;

    private final Cache<Long, byte[]> rows;
    private final AtomicLong sections = new AtomicLong();

    public RowCache(long maxBytes) {
        rows = Caffeine.newBuilder()
                .maximumWeight(maxBytes)
                .<Long, byte[]>weigher((key, row) -> row.length + ENTRY_OVERHEAD_BYTES)
                .executor(Runnable::run)
                .build();
    }

    Section newSection() {
        return new Section(sections.incrementAndGet() << SLOT_BITS);
    }

    /** One ledger's rows, by slot. */
    final class Section {
        private final long prefix;

        private Section(long prefix) {
            this.prefix = prefix;
        }

        byte @Nullable [] get(long slot) {
            return rows.getIfPresent((prefix | slot) * SPREAD);
        }

        void put(long slot, byte[] row) {
            rows.put((prefix | slot) * SPREAD, row);
        }

        void remove(long slot) {
            rows.invalidate((prefix | slot) * SPREAD);
        }

        void clear() {
            rows.asMap().keySet().removeIf(key -> (key * UNSPREAD & -1L << SLOT_BITS) == prefix);
        }
    }
}
