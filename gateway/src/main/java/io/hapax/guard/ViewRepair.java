package io.hapax.guard;

import io.hapax.guard.Doubt.Kind;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;

/**
 * Settles setbacks. When a view fails, the table keeps the rows and the view lacks them. The same bytes under the same
 * token complete the view and leave the table alone, but only under conditions that are checked before each sending.
 * Where they do not hold, the view is put in doubt. Keeper's thread only, with commits paused.
 */
final class ViewRepair {
    /** With this many commits waiting for a view, the view is broken for all, and more commits would only add doubts. */
    static final int MAX_UNFINISHED = 4;

    /** Less than the eight minutes for which ClickHouse lists replaced parts, which date the tokens. */
    private static final Duration PATIENCE = Duration.ofMinutes(5);

    private final GuardContext guard;
    private final Committer committer;
    private final List<Setback> setbacks = new ArrayList<>();

    ViewRepair(GuardContext guard, Committer committer) {
        this.guard = guard;
        this.committer = committer;
    }

    void add(List<Setback> more) {
        setbacks.addAll(more);
    }

    List<Setback> unfinished() {
        return List.copyOf(setbacks);
    }

    boolean needsFence() {
        return setbacks.stream().anyMatch(setback -> setback.needsFence);
    }

    void fenced() {
        setbacks.forEach(setback -> setback.needsFence = false);
    }

    void discovered(long slot, Block block) {
        for (Setback setback : setbacks) {
            if (setback.slots.contains(slot)) {
                setback.blocks.add(block);
            }
        }
    }

    /** Rows were removed or rewritten, which drops their tokens. */
    void tableChanged() {
        setbacks.forEach(setback -> setback.disturbed = true);
    }

    void failSenders(GuardException error) {
        setbacks.forEach(setback -> committer.failSenders(setback, error));
    }

    /** The ledger is gone. The next one learns of these commits as a successor would. */
    void abandon(GuardException error) {
        failSenders(error);
        setbacks.clear();
    }

    /** Takes every setback as far as it can go. The ledger must cover the look. */
    void settle(Ledger ledger, Look look, Session session) throws IOException {
        for (Setback setback : unfinished()) {
            if (settle(setback, ledger, look, session)) {
                setbacks.remove(setback);
            }
        }
    }

    private boolean settle(Setback setback, Ledger ledger, Look look, Session session) throws IOException {
        setback.recount(ledger.live);
        List<TableName> views = setback.term.look().definition().viewNames();
        // Rows that landed and were removed again before the look are of no concern to anyone.
        if (setback.landed == 0 || views.isEmpty()) {
            committer.carryOn(setback, look);
            return true;
        }
        Optional<String> hazard = hazard(setback, look);
        if (hazard.isEmpty()) {
            return resend(setback, ledger, look, session);
        }
        if (ranToItsEnd(setback, look, views)) {
            committer.carryOn(setback, look);
            return true;
        }
        List<Doubt> doubts = doubts(setback, true, look, hazard.get());
        ledger.doubt(doubts);
        committer.failSenders(setback, withNote(setback.error(), describe(doubts)));
        return true;
    }

    private Optional<String> hazard(Setback setback, Look look) throws IOException {
        Look before = setback.term.look();
        if (guard.options().observes()) {
            return Optional.of("the guard only observes, so it cannot tell which rows landed");
        }
        if (look.clock().restartedSince(before.clock())) {
            return Optional.of("ClickHouse restarted, and may have lost the commit's token");
        }
        if (setback.disturbed
                || !look.definition().schema().equals(before.definition().schema())) {
            return Optional.of("the table changed after the commit");
        }
        if (!before.definition().views().containsAll(look.definition().views())) {
            return Optional.of("a view was added after the commit");
        }
        if (guard.scheduler().hasPassed(PATIENCE, setback.sinceNanos)) {
            return Optional.of("the view kept failing for " + PATIENCE.toMinutes() + " minutes");
        }
        return guard.store().table().resendHazard(before);
    }

    /** A server that stayed up either finishes an insert whose rows are all in the table, or remembers why not. */
    private boolean ranToItsEnd(Setback setback, Look look, List<TableName> views) throws IOException {
        ServerClock before = setback.term.look().clock();
        return !setback.wasRefused()
                && setback.landed == setback.slots.size()
                && !look.clock().restartedSince(before)
                && !guard.store().table().viewFailedSince(views, before.time());
    }

    private boolean resend(Setback setback, Ledger ledger, Look look, Session session) throws IOException {
        Outcome outcome = guard.insert(session, setback.commit);
        if (outcome instanceof Outcome.Stored) {
            var rest = setback.slots.copy();
            rest.removeAll(ledger.live);
            ledger.committed(rest, rest.size());
            ledger.recentCommits += rest.isEmpty() ? 0 : 1;
            committer.carryOn(setback, look);
            return true;
        }
        GuardException error =
                outcome.failure().orElseThrow(() -> new UnavailableException("ClickHouse lost the gateway's session"));
        setback.failed(error);
        if (setback.needsFence) {
            throw error;
        }
        committer.failSenders(setback, explain(setback));
        return false;
    }

    /** The unfinished commits as a successor must see them, since it will not have their bytes. */
    List<Doubt> unfinishedAsDoubts(Look look) {
        return setbacks.stream()
                .flatMap(setback ->
                        doubts(setback, false, look, "the gateway stopped before the view took the rows").stream())
                .toList();
    }

    private List<Doubt> doubts(Setback setback, boolean isFinal, Look look, String why) {
        return setback.term.look().definition().viewNames().stream()
                .map(view -> Doubt.over(
                        setback.blocks,
                        guard.newId(),
                        view,
                        isFinal && failedIn(view, setback) ? Kind.LACKS_ROWS : Kind.MAY_LACK_ROWS,
                        setback.landed,
                        look.clock().time(),
                        "The commit could not be sent again: " + why))
                .toList();
    }

    /**
     * A sending that ended in any other way may have got its rows into the view. So may one in which a view below it
     * failed, whose name then comes first.
     */
    private static boolean failedIn(TableName view, Setback setback) {
        Pattern naming = Pattern.compile(
                "`?%s`?\\.`?%s`?[.: ]".formatted(Pattern.quote(view.database()), Pattern.quote(view.table())));
        return setback.errors.stream()
                .map(error -> error.getMessage().split("while pushing to view ", 2))
                .allMatch(halves ->
                        halves.length == 2 && naming.matcher(halves[1]).lookingAt());
    }

    /** The error for a sender whose rows an unfinished commit holds up. */
    static GuardException explain(Setback setback) {
        return withNote(
                setback.error(),
                "The table took %d rows that its views %s may lack, and the gateway is still trying to complete them"
                        .formatted(
                                setback.landed, setback.term.look().definition().viewNames()));
    }

    private static String describe(List<Doubt> doubts) {
        return String.join(". ", doubts.stream().map(Doubt::describe).toList());
    }

    /** Never a 4xx: some senders would discard the batch, and others' rows may be at fault. */
    private static GuardException withNote(GuardException error, String note) {
        String message = error.getMessage() + "\nHapax: " + note + ".";
        return error instanceof RefusedException refusal
                ? new RefusedException(refusal.code(), Math.max(500, refusal.status()), message)
                : new UnavailableException(message);
    }
}
