package io.hapax.parts;

import java.io.IOException;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;

/**
 * Rules out that parts of a replicated table came and were dropped between two syncs, so that equal row counts are proof. A
 * replica lists nothing of such parts, but their block numbers, and the one that the drop draws, are then in no part. For one
 * thread.
 */
public final class DropDetector {
    private final BlockCounters counters;
    private Optional<Map<String, Long>> drawnBeforeSnapshot = Optional.empty();
    private Optional<Map<String, Long>> drawnBeforeSync = Optional.empty();
    private PartFilter sinceSync = PartFilter.ALL;

    /** Gives a number for each partition that Keeper knows, which rises whenever a block number is drawn there. */
    public interface BlockCounters {
        Map<String, Long> read() throws IOException;
    }

    public DropDetector(BlockCounters counters) {
        this.counters = counters;
    }

    /** To be called before a snapshot that may be synced. */
    public void beforeSnapshot() throws IOException {
        drawnBeforeSnapshot = Optional.of(counters.read());
    }

    /** Whether every block number drawn between the last sync and this snapshot is in one of its parts. */
    public boolean isGapless(PartList now) throws IOException {
        var last = new HashMap<>(sinceSync.afterBlock());
        for (Part part : now.data()
                .filter(sinceSync::selects)
                .sorted(Comparator.comparingLong(Part::minBlock))
                .toList()) {
            if (part.minBlock() > last.getOrDefault(part.partition(), PartFilter.BEFORE_FIRST_BLOCK) + 1) {
                return false;
            }
            last.put(part.partition(), part.maxBlock());
        }
        if (drawnBeforeSync.isEmpty()) {
            return false;
        }
        var withoutParts = new HashMap<>(counters.read());
        withoutParts.keySet().removeAll(now.later().afterBlock().keySet());
        return drawnBeforeSync.get().entrySet().containsAll(withoutParts.entrySet());
    }

    public void synced(PartList now) {
        sinceSync = now.later();
        drawnBeforeSync = drawnBeforeSnapshot;
    }
}
