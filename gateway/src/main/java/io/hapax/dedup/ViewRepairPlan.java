package io.hapax.dedup;

import io.hapax.api.Doubt;
import io.hapax.api.GuardException;
import io.hapax.api.RefusedException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.concurrent.LogicalClock;
import io.hapax.parts.Definition.View;
import io.hapax.parts.PartFilter;
import io.hapax.parts.TableSnapshot;
import io.hapax.protocol.Outcome;
import io.hapax.protocol.Serving;
import io.hapax.protocol.TableContext;
import io.hapax.protocol.ViewBackend;
import io.hapax.rows.Keys;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.regex.Pattern;

/**
 * What a failed commit has left of its views' work. ClickHouse stores the block in the table first, and then feeds the views;
 * when one fails, the others may have all of the rows, some or none. In this order:
 *
 * <ol>
 *   <li>Views that are known to have got none of the rows are filled from the table.
 *   <li>If the table and all targets have a deduplication window, the same bytes under the same token complete them.
 *   <li>Otherwise the views are put in doubt.
 * </ol>
 *
 * @param lacking views that have none of the rows, and cannot be filled because they do not read the table itself
 * @param unknown views that may have any of the rows
 * @param resent whether the commit has been sent again, so that more of its rows may have landed
 */
record ViewRepairPlan(
        List<TableName> toFill, List<TableName> lacking, List<TableName> unknown, String reason, boolean resent) {
    static final ViewRepairPlan NONE = new ViewRepairPlan(List.of(), List.of(), List.of(), "", false);

    private static final String MENTION = "while pushing to view ";

    /** @param landed which of the commit's keys the table holds */
    static ViewRepairPlan of(DedupState state, FailedCommit.Sent sent, Keys keys, BitSet landed, GuardException error)
            throws IOException {
        Serving<DedupState> serving = state.servingAfter(LogicalClock.next());
        TableSnapshot before = sent.status().snapshot();
        TableSnapshot now = serving.snapshot();
        ViewBackend views = state.context.store.views();
        List<View> all = now.definition().views().stream()
                .filter(before.definition().views()::contains)
                .toList();
        boolean refused = error instanceof RefusedException;
        boolean whole = landed.cardinality() == keys.count();
        boolean removed = state.keys.removals() != sent.removals();
        // A replica lists no trace of a part that came and was dropped between two snapshots.
        boolean rowsLeft = state.unsyncedLosses.get() != sent.losses()
                || (removed && now.parts().replicated());
        List<TableName> chain =
                refused ? failingViews(error.getMessage(), now.definition().viewNames()) : List.of();

        boolean malformed = chain.isEmpty() && error instanceof RefusedException refusal && refusal.status() < 500;
        if (!whole && !malformed && (rowsLeft || !chain.isEmpty())) {
            // The missing rows may have landed and gone again, and a retry would feed them to the views once more.
            state.doubts.aboutLostRows(
                    now,
                    namesOf(now.definition().views(), view -> chain.indexOf(view.name()) != 0),
                    keys.count() - landed.cardinality(),
                    "Rows of a failed commit left the table before they were read");
        }
        List<TableName> ahead =
                whole || malformed || !chain.isEmpty() ? List.of() : viewsAhead(views, error, before, now);
        state.doubts.aboutLostRows(
                now,
                ahead,
                keys.count() - landed.cardinality(),
                "Before 26.6 a view can keep rows that the table fails to commit");
        // Rows that cannot be parsed never land, so whatever was found came directly.
        if (landed.isEmpty() || malformed) {
            return NONE;
        }
        boolean sameViews = all.size() == now.definition().views().size();
        if (refused && chain.isEmpty() && !whole && !rowsLeft && sameViews && ahead.isEmpty()) {
            return new ViewRepairPlan(namesOf(all, View::direct), List.of(), List.of(), "", false);
        }
        List<TableName> unfed = refused && sameViews
                ? unfedView(views, chain, all, keys.only(landed), sent.status().unsynced())
                : List.of();
        if (!unfed.isEmpty()) {
            return afterFailureOf(unfed, all);
        }
        // A partition that is replaced, or detached and attached, may have the rows and no longer their token.
        boolean changed = rowsLeft || removed;
        Optional<String> hazard = hazard(before, now, changed, sameViews);
        if (hazard.isEmpty()) {
            hazard = views.resendHazard(before);
        }
        if (hazard.isEmpty()) {
            hazard = resend(serving, sent);
            if (hazard.isEmpty()) {
                return new ViewRepairPlan(List.of(), List.of(), List.of(), "", true);
            }
            return inDoubt(all, hazard.get(), true);
        }
        // A server that stayed up either finishes an insert whose rows are all in the table, or remembers why not.
        boolean finished = !refused
                && whole
                && !now.clock().restartedSince(before.clock())
                && !views.failedSince(
                        now.definition().viewNames(), before.clock().time());
        return finished ? NONE : inDoubt(all, hazard.get(), false);
    }

    /** The views that may have rows of a commit which did not land whole. */
    private static List<TableName> viewsAhead(
            ViewBackend views, GuardException error, TableSnapshot before, TableSnapshot now) throws IOException {
        List<TableName> ahead = views.mayRunAhead();
        if (error instanceof RefusedException refusal) {
            return refusal.is(ErrorCode.TABLE_IS_READ_ONLY, ErrorCode.TOO_MANY_PARTS) ? List.of() : ahead;
        }
        boolean interrupted = !ahead.isEmpty()
                && (now.clock().restartedSince(before.clock())
                        || views.failedSince(ahead, before.clock().time()));
        return interrupted ? ahead : List.of();
    }

    /**
     * A view that failed and can have got none of the rows, followed by those above it; or none. ClickHouse names no view if
     * a function failed in a thread of its own.
     */
    private static List<TableName> unfedView(
            ViewBackend views, List<TableName> named, List<View> all, Keys keys, PartFilter parts) throws IOException {
        if (!named.isEmpty()) {
            return views.takesBlockWhole(named.get(0)) || views.throwsOn(named.get(0), keys, parts) ? named : List.of();
        }
        for (TableName view : namesOf(all, View::direct)) {
            if (views.throwsOn(view, keys, parts)) {
                return List.of(view);
            }
        }
        return List.of();
    }

    /** Views below the failing one are fed by its fill. Before 26.6, those above it may pass rows on and not keep them. */
    private static ViewRepairPlan afterFailureOf(List<TableName> chain, List<View> all) {
        TableName failing = chain.get(0);
        List<TableName> others = namesOf(all, view -> !view.name().equals(failing) && !view.isBelow(failing));
        String reason = "View " + failing + " failed on the same commit";
        return chain.size() == 1
                ? new ViewRepairPlan(chain, List.of(), others, reason, false)
                : new ViewRepairPlan(
                        List.of(),
                        namesOf(all, view -> view.name().equals(failing) || view.isBelow(failing)),
                        others,
                        reason,
                        false);
    }

    private static ViewRepairPlan inDoubt(List<View> views, String why, boolean resent) {
        return new ViewRepairPlan(
                List.of(),
                List.of(),
                namesOf(views, any -> true),
                "The commit could not be sent again: " + why,
                resent);
    }

    private static List<TableName> namesOf(List<View> views, Predicate<View> wanted) {
        return views.stream().filter(wanted).map(View::name).toList();
    }

    /**
     * The view that failed, followed by those above it. ClickHouse appends their names to its message, whose start may quote
     * a row, so the names are read from the end.
     */
    static List<TableName> failingViews(String message, List<TableName> views) {
        String[] pieces = message.split(MENTION, -1);
        var chain = new ArrayList<TableName>();
        for (int i = pieces.length - 1; i > 0; i--) {
            String piece = pieces[i];
            String end = i == pieces.length - 1 ? "[.: ].*" : "(?: \\([-\\w]+\\))?: ";
            Optional<TableName> named = views.stream()
                    .filter(view -> Pattern.compile(
                                    "`?%s`?\\.`?%s`?%s"
                                            .formatted(
                                                    Pattern.quote(view.database()), Pattern.quote(view.table()), end),
                                    Pattern.DOTALL)
                            .matcher(piece)
                            .matches())
                    .max(Comparator.comparingInt(view -> view.table().length()));
            if (named.isEmpty()) {
                break;
            }
            chain.add(0, named.get());
        }
        return chain;
    }

    private static Optional<String> hazard(
            TableSnapshot before, TableSnapshot now, boolean rowsLeft, boolean sameViews) {
        if (now.clock().restartedSince(before.clock())) {
            return Optional.of("ClickHouse restarted, and may have lost the commit's token");
        }
        if (rowsLeft || !now.definition().schema().equals(before.definition().schema())) {
            return Optional.of("the table changed after the commit");
        }
        return sameViews ? Optional.empty() : Optional.of("a view was added after the commit");
    }

    /**
     * Returns why that has not completed the views, once it can no longer land. Other commits wait meanwhile, or they could
     * push the token out of its window.
     */
    private static Optional<String> resend(Serving<DedupState> serving, FailedCommit.Sent sent) throws GuardException {
        TableContext context = serving.state().context;
        Optional<Outcome> outcome = serving.commits()
                .exclusively(session -> context.store
                                .views()
                                .resendHazard(sent.status().snapshot())
                                .isPresent()
                        ? Optional.empty()
                        : Optional.of(context.insert(session, sent.commit())));
        if (outcome.isEmpty()) {
            return Optional.of("its token may have left a deduplication window");
        }
        if (outcome.get() instanceof Outcome.Stored) {
            return Optional.empty();
        }
        if (!(outcome.get() instanceof Outcome.Refused)) {
            serving.commits().abort(true);
            serving.state().retrying(() -> serving.state().servingAfter(0), failure -> {});
        }
        return Optional.of("it failed a second time");
    }

    /** Raises the plan's doubts, and returns them. */
    List<Doubt> record(DedupState state, Keys landed) throws GuardException {
        var doubts = new ArrayList<>(state.doubt(lacking, Doubt.Kind.LACKS_ROWS, landed, reason));
        doubts.addAll(state.doubt(unknown, Doubt.Kind.MAY_LACK_ROWS, landed, reason));
        return doubts;
    }
}
