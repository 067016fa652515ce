package io.hapax.guard;

import io.hapax.dictionary.SlotSet;
import io.hapax.guard.CatchUp.Result;
import io.hapax.guard.Doubt.Kind;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.util.List;
import java.util.SortedSet;
import java.util.TreeSet;
import java.util.concurrent.atomic.LongAdder;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Looks at the table, catches the ledger up, and puts the views in doubt over rows that came or went while nobody could
 * see whether the views followed. Keeper's thread only, with commits paused.
 */
final class Reconciler {
    private static final Logger LOG = LoggerFactory.getLogger(Reconciler.class);
    private static final int MAX_LOOKS = 8;

    /** After these, rows that are missing from a read are no longer put down to a TTL. */
    private static final int PATIENT_LOOKS = 4;

    private final GuardContext guard;
    private final ViewRepair views;
    private final Tally tally;

    Reconciler(GuardContext guard, ViewRepair views, Tally tally) {
        this.guard = guard;
        this.views = views;
        this.tally = tally;
    }

    /** As {@link Policy.Reconciliation#reconcile}. */
    Look reconcile(Ledger ledger, Session session, boolean unbroken, CatchUp.Progress progress) throws IOException {
        for (int attempt = 0; attempt < MAX_LOOKS; attempt++) {
            Look look = guard.store().table().look(session);
            if (catchUp(ledger, look, unbroken, attempt < PATIENT_LOOKS, progress)) {
                return look;
            }
        }
        throw new UnavailableException("The rows read from " + guard.table() + " never match its parts: it keeps"
                + " changing, or a row policy hides rows from the service account");
    }

    private boolean catchUp(Ledger ledger, Look look, boolean unbroken, boolean patient, CatchUp.Progress progress)
            throws IOException {
        Coverage before = ledger.coverage;
        List<TableName> viewNames = look.definition().viewNames();
        boolean viewsAtRisk = !unbroken && !viewNames.isEmpty() && before != null && before.isOf(look.definition());
        boolean restarted = viewsAtRisk && before != null && look.clock().restartedSince(before.clock());
        boolean suspect = viewsAtRisk
                && before != null
                && ledger.inherited
                && (restarted
                        || guard.store()
                                .table()
                                .viewFailedSince(viewNames, before.clock().time()));
        SlotSet found = ledger.newSet();
        SortedSet<Block> blocks = new TreeSet<>();
        var catchUp = new CatchUp(guard, ledger, look, progress, (slot, block) -> {
            views.discovered(slot, block);
            if (suspect) {
                found.add(slot);
                blocks.add(block);
            }
        });
        Result result = catchUp.run(unbroken, patient);
        if (result == Result.OVERTAKEN) {
            return false;
        }
        if (result == Result.REBUILT) {
            views.tableChanged();
            LOG.debug("Read all {} rows of {}", look.parts().rows(), guard.table());
        }
        count(result);
        String interruption = restarted ? "ClickHouse restarted" : "A view failed";
        doubt(ledger, look, Kind.MAY_LACK_ROWS, found.size(), blocks, interruption + " while no gateway was watching");
        if (restarted) {
            doubt(ledger, look, Kind.MAY_HOLD_LOST_ROWS, catchUp.forgotten(), new TreeSet<>(), interruption);
        }
        return true;
    }

    private void count(Result result) {
        if (result != Result.EXPLAINED) {
            LongAdder counter = result == Result.REBUILT ? tally.rebuilds : tally.catchUps;
            counter.increment();
        }
    }

    private void doubt(Ledger ledger, Look look, Kind kind, long rows, SortedSet<Block> blocks, String reason) {
        if (rows > 0) {
            ledger.doubt(look.definition().viewNames().stream()
                    .map(view -> Doubt.over(
                            blocks,
                            guard.newId(),
                            view,
                            kind,
                            rows,
                            look.clock().time(),
                            reason))
                    .toList());
        }
    }
}
