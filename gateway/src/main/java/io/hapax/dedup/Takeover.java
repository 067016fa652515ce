package io.hapax.dedup;

import io.hapax.api.Doubt;
import io.hapax.parts.PartChanges;
import io.hapax.parts.PartFilter;
import io.hapax.parts.TableSnapshot;
import io.hapax.protocol.Session;
import io.hapax.protocol.SyncedParts;
import io.hapax.protocol.TableBackend;
import io.hapax.rows.RowSets;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.roaringbitmap.RoaringBitmap;

/**
 * After a take-over, finds the rows that the table may have and a view may lack: those that the last checkpoint lacks, or
 * lists as pending. For the coordinator's thread, until the state's first recovery has ended.
 */
final class Takeover {
    private final DedupState state;
    private final SyncedParts saved;
    private final Ids unconfirmed;
    private final Ids pendingAtRemoval;
    private final List<KeyReader> readers = new ArrayList<>();
    private Optional<String> interruption = Optional.empty();

    Takeover(DedupState state, SyncedParts saved) {
        this.state = state;
        this.saved = saved;
        this.unconfirmed = state.keys.collect(bucket -> bucket.pending);
        this.pendingAtRemoval = state.keys.collect(bucket -> bucket.pendingAtRemoval);
        state.keys.releaseClaims(unconfirmed);
    }

    static long viewsCompleteAt(SyncedParts saved) {
        return saved.viewsCompleteAt() == 0 ? saved.clock().time() : saved.viewsCompleteAt();
    }

    /** May be called again after a failure, with another reader. */
    void beforeReading(TableSnapshot now, boolean restarted, KeyReader reader) throws IOException {
        readers.add(reader);
        List<TableName> views = now.definition().viewNames();
        if (restarted) {
            interruption = Optional.of("ClickHouse restarted");
        } else if (interruption.isEmpty()
                && !views.isEmpty()
                && state.context.store.views().failedSince(views, viewsCompleteAt(saved))) {
            interruption = Optional.of("A view failed");
        }
    }

    /** @param read selects the parts whose keys have been read */
    void afterReading(Session session, TableSnapshot now, PartFilter read) throws IOException {
        if (now.parts().replicated()) {
            state.keys.keysOf(unconfirmed, keys -> state.removedRows.forgetUnlanded(keys, RowSets.all(keys), now));
        }
        if (state.context.options.observes() || now.definition().views().isEmpty()) {
            return;
        }
        var suspects = new Ids();
        if (interruption.isPresent()) {
            readers.forEach(reader -> suspects.addAll(reader.learnt));
        }
        if (interruption.isPresent() || saved.viewsBehind()) {
            unconfirmed.forEach((bucket, ids) -> suspects.in(bucket).or(RoaringBitmap.and(ids, bucket.stored)));
        }
        String reason = interruption
                .map(what -> what + " while no gateway was watching")
                .orElse("The gateway stopped before a view had taken the rows");
        state.context.writes.run(session, () -> {
            state.keys.keysOf(
                    suspects,
                    keys -> state.doubts.aboutKeys(
                            session, now, now.definition().viewNames(), Doubt.Kind.MAY_LACK_ROWS, keys, reason));
            return true;
        });
        pendingAtRemoval.forEach((bucket, ids) -> ids.andNot(bucket.stored));
        if (pendingAtRemoval.size() > 0
                || (!saved.last() && (state.unsyncedLosses.get() > 0 || haveRowsLeft(session, now, read)))) {
            state.doubts.aboutLostRows(
                    now, now.definition().viewNames(), 1, "Rows left the table before a checkpoint had their keys");
        }
    }

    /** The read came after the snapshot, and so lacks the rows that left in between. */
    private boolean haveRowsLeft(Session session, TableSnapshot before, PartFilter read) throws IOException {
        if (before.parts().data().noneMatch(read::selects)) {
            return false;
        }
        TableBackend table = state.context.store.table();
        TableSnapshot after = table.snapshot(session);
        return new PartChanges(
                        before.parts(),
                        after,
                        table.inactiveSince(before.clock().time() - 1, true).recent())
                .hasLossIn(read);
    }
}
