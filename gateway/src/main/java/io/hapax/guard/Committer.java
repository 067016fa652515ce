package io.hapax.guard;

import io.hapax.rows.Shape;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Turns submissions into commits. A submission is answered only when each of its keys is live. Its claims never wait
 * for its deferred rows, so submissions cannot deadlock. The keeper pauses commits for every look, and any commit
 * that goes wrong pauses them too. Thread-safe; answers are given outside the lock.
 */
final class Committer {
    /** ClickHouse holds a commit in memory as one block. */
    private static final long MAX_COMMIT_BYTES = 8 << 20;

    /** A backlog of this size gets its own lane; a smaller one gathers behind the commit in flight. */
    private static final long LANE_WORTHY_BYTES = 256 << 10;

    /** How often rows are sent again, after nothing but the connection or session failed, before the sender is told. */
    private static final int MAX_RETRIES = 2;

    private final GuardContext guard;
    private final Freshness freshness;
    private final Policy policy;
    private final Deque<Submission> undecided = new ArrayDeque<>();
    private final Deque<Submission> deferred = new ArrayDeque<>();
    private final Deque<Claim> claimed = new ArrayDeque<>();
    private final Deque<Integer> freeLanes = new ArrayDeque<>();
    private final List<Shape> shapesInFlight = new ArrayList<>();
    private final List<Setback> setbacks = new ArrayList<>();
    private List<Runnable> afterUnlock = new ArrayList<>();
    private CompletableFuture<Void> drained = new CompletableFuture<>();
    private List<Setback> unfinished = List.of();
    private boolean sessionLost;

    /** Null while paused. */
    private @Nullable Term term;

    /** What went wrong since the last pause. */
    record Trouble(List<Setback> setbacks, boolean sessionLost) {}

    Committer(GuardContext guard, Policy policy, Freshness freshness) {
        this.guard = guard;
        this.policy = policy;
        this.freshness = freshness;
        for (int lane = 0; lane < policy.lanes(); lane++) {
            freeLanes.add(lane);
        }
    }

    void admit(Submission submission) {
        CompletableFuture<Void> looked =
                policy.needsLook(submission) && guard.safeguards().freshness()
                        ? freshness.calmAfter(submission.arrival)
                        : freshness.current();
        Futures.after(looked, submission.answer, () -> enqueue(submission));
    }

    private void enqueue(Submission submission) {
        update(() -> {
            undecided.add(submission);
            if (term == null) {
                guard.keeper().ring();
            }
        });
    }

    synchronized boolean isPaused() {
        return term == null;
    }

    synchronized boolean hasWaiting() {
        return !undecided.isEmpty();
    }

    /** Returns once no commit is in flight. Claims not yet sent are withdrawn, since the look may overturn them. */
    Trouble pause() {
        var signal = new CompletableFuture<Void>();
        update(() -> {
            term = null;
            drained = signal;
        });
        guard.scheduler().await(signal);
        synchronized (this) {
            reconsiderDeferred();
            while (!claimed.isEmpty()) {
                Claim claim = claimed.removeLast();
                policy.withdraw(claim);
                undecided.addFirst(claim.submission());
            }
            var trouble = new Trouble(List.copyOf(setbacks), sessionLost);
            setbacks.clear();
            sessionLost = false;
            return trouble;
        }
    }

    /** Commits again, but not the keys of the setbacks whose views are still to be completed. */
    void resume(Term next, List<Setback> stillUnfinished) {
        update(() -> {
            term = next;
            unfinished = stillUnfinished;
        });
    }

    /** Goes on with the senders of a setback, now that the table has shown what landed and no view is behind. */
    void carryOn(Setback setback, Look look) {
        update(() -> {
            boolean shared = setback.claims.size() > 1;
            for (Claim claim : setback.claims) {
                Submission submission = claim.submission();
                policy.release(claim, setback.term.ledger().live);
                if (guard.options().observes()) {
                    // Which of its duplicates landed cannot be told.
                    fail(submission, setback.error());
                } else if (!submission.undecided.intersects(claim.rows())) {
                    undecided.addFirst(submission);
                } else if (policy.shouldRescan(submission, look)) {
                    // The rows may be right for the table as it now is.
                    fail(submission, new StaleSchemaException());
                } else if (setback.error() instanceof RefusedException refusal) {
                    submission.alone = true;
                    retryIf(shared && refusal.mayBlameRows(), submission, refusal);
                } else {
                    retryIf(submission.retries++ < MAX_RETRIES, submission, setback.error());
                }
            }
            setback.claims.clear();
        });
    }

    void failSenders(Setback setback, GuardException error) {
        update(() -> {
            for (Claim claim : setback.claims) {
                policy.withdraw(claim);
                fail(claim.submission(), error);
            }
            setback.claims.clear();
        });
    }

    /** While paused, fails the submissions that have waited that long. */
    void expire(Duration patience, GuardException error) {
        update(() -> undecided.removeIf(submission -> {
            boolean expired = guard.scheduler().hasPassed(patience, submission.sinceNanos);
            if (expired) {
                fail(submission, error);
            }
            return expired;
        }));
    }

    /** Makes a change under the lock, and then all the progress that it allows. */
    private void update(Runnable change) {
        List<Runnable> actions;
        synchronized (this) {
            change.run();
            while (term != null && !undecided.isEmpty()) {
                decide(undecided.remove(), term);
            }
            if (term != null) {
                dispatch(term);
            } else if (shapesInFlight.isEmpty()) {
                CompletableFuture<Void> signal = drained;
                afterUnlock.add(() -> signal.complete(null));
            }
            actions = afterUnlock;
            afterUnlock = new ArrayList<>();
        }
        actions.forEach(Runnable::run);
    }

    private void decide(Submission submission, Term now) {
        try {
            checkStillValid(submission, now);
        } catch (GuardException error) {
            fail(submission, error);
            return;
        }
        if (submission.lacksLook(now)) {
            submission.allNewIn = null;
            afterUnlock.add(() -> admit(submission));
            return;
        }
        Optional<Claim> claim = policy.decide(submission, now.ledger());
        if (claim.isPresent()) {
            claimed.add(claim.get());
        } else {
            answerOr(deferred::add, submission, now);
        }
    }

    private void answerOr(Consumer<Submission> queue, Submission submission, Term now) {
        if (submission.undecided.isEmpty()) {
            var receipt = new Receipt(
                    submission.batch.keys().count(),
                    submission.written,
                    submission.duplicates.cardinality(),
                    now.warnings());
            afterUnlock.add(() -> submission.answer.complete(receipt));
        } else {
            queue.accept(submission);
        }
    }

    private void checkStillValid(Submission submission, Term now) throws GuardException {
        if (guard.options().forever() && submission.isPartlySettledOutside(now.ledger())) {
            // This ledger never learns of rows that have been removed since.
            throw new UnavailableException("The gateway had to reload the keys of " + guard.table());
        }
        if (submission.undecided.isEmpty()) {
            return;
        }
        policy.prepare(submission, now);
        for (Setback setback : unfinished) {
            if (unfinished.size() >= ViewRepair.MAX_UNFINISHED || setback.touches(submission)) {
                throw ViewRepair.explain(setback);
            }
        }
    }

    private void dispatch(Term now) {
        for (Shape shape : claimed.stream().map(Claim::shape).distinct().toList()) {
            while (!freeLanes.isEmpty() && backlog(shape) >= (shapesInFlight.contains(shape) ? LANE_WORTHY_BYTES : 1)) {
                List<Claim> group = takeGroup(shape);
                int lane = freeLanes.remove();
                shapesInFlight.add(shape);
                afterUnlock.add(() -> guard.scheduler().spawn(() -> send(group, lane, now)));
            }
        }
    }

    private long backlog(Shape shape) {
        long bytes = 0;
        for (Claim claim : claimed) {
            bytes += claim.shape().equals(shape) ? claim.sizeBytes() + 1 : 0;
        }
        return bytes;
    }

    private List<Claim> takeGroup(Shape shape) {
        Predicate<Claim> solitary = claim -> claim.submission().alone;
        var group = new ArrayList<Claim>();
        long bytes = 0;
        for (var claims = claimed.iterator(); claims.hasNext(); ) {
            Claim claim = claims.next();
            if (claim.shape().equals(shape)) {
                bytes += claim.sizeBytes();
                if (!group.isEmpty()
                        && (bytes > MAX_COMMIT_BYTES || solitary.test(claim) || solitary.test(group.get(0)))) {
                    break;
                }
                group.add(claim);
                claims.remove();
            }
        }
        return group;
    }

    private void send(List<Claim> group, int lane, Term now) {
        Policy.Attempt attempt = policy.commit(group, new Session(now.owner(), lane), now);
        update(() -> {
            freeLanes.add(lane);
            shapesInFlight.remove(group.get(0).shape());
            reconsiderDeferred();
            conclude(attempt.commit(), group, now, attempt.outcome());
        });
    }

    private void conclude(Commit commit, List<Claim> group, Term now, Outcome outcome) {
        if (outcome instanceof Outcome.Stored) {
            for (Claim claim : group) {
                policy.confirm(claim, now.ledger());
                answerOr(undecided::addFirst, claim.submission(), now);
            }
            now.ledger().recentCommits++;
            return;
        }
        Optional<GuardException> error = outcome.failure();
        if (error.isPresent()) {
            setbacks.add(new Setback(
                    commit, now, group, error.get(), guard.scheduler().nanos()));
        } else {
            sessionLost = true;
            var lost = new UnavailableException("ClickHouse keeps losing the gateway's sessions");
            for (Claim claim : group) {
                policy.withdraw(claim);
                retryIf(claim.submission().retries++ < MAX_RETRIES, claim.submission(), lost);
            }
        }
        term = null;
        guard.keeper().ring();
    }

    private void reconsiderDeferred() {
        while (!deferred.isEmpty()) {
            undecided.addFirst(deferred.removeLast());
        }
    }

    private void retryIf(boolean worthIt, Submission submission, GuardException error) {
        if (worthIt) {
            undecided.addFirst(submission);
        } else {
            fail(submission, error);
        }
    }

    private void fail(Submission submission, GuardException error) {
        afterUnlock.add(() -> submission.answer.completeExceptionally(error));
    }
}
