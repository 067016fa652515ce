package io.hapax.dedup;

import io.hapax.parts.Part;
import io.hapax.parts.TableSnapshot;
import java.io.IOException;
import org.roaringbitmap.RoaringBitmap;

/**
 * Once a removal has left the table and all its views' targets empty, no view counts any key, and all may be stored
 * again. This latches that, since a reload's first batch fills them.
 */
final class EmptiedTable {
    private final DedupState state;
    private volatile boolean suspected;

    EmptiedTable(DedupState state) {
        this.state = state;
    }

    static boolean looksEmpty(TableSnapshot now) {
        return now.parts().data().allMatch(part -> part.rows() == 0 || part.masked())
                || now.parts().all().stream().anyMatch(Part::isPatch);
    }

    void noteRemoval() {
        suspected = true;
    }

    /** Has the next snapshot ask whether the table and its views are empty. Returns false if they cannot be. */
    boolean checkSoon() {
        boolean possible = looksEmpty(state.sync.status().snapshot());
        if (possible) {
            suspected = true;
            state.context.barrier.invalidate();
        }
        return possible;
    }

    /** For the coordinator's thread, while no commit is in flight. */
    void forgetKeysIfEmptied(TableSnapshot now) throws IOException {
        if (!looksEmpty(now)
                || state.context.options.forever()
                || now.definition().views().isEmpty()) {
            suspected = false;
        } else if (suspected
                && state.failedCommits.get() == 0
                && state.failover.awaitedReplica(now).isEmpty()
                && state.context.store.views().areAllEmpty()) {
            state.keys.forEachBucket(bucket -> bucket.forget(RoaringBitmap.andNot(bucket.stored, bucket.pending)));
            state.keys.changed();
            suspected = false;
        }
    }
}
