package io.hapax.dedup;

import io.hapax.api.GuardException;
import io.hapax.api.GuardFutures;
import io.hapax.api.UnavailableException;
import io.hapax.concurrent.LogicalClock;
import io.hapax.parts.Part;
import io.hapax.parts.PartList;
import io.hapax.parts.TableSnapshot;
import io.hapax.protocol.InFlightWrites.LateCommit;
import io.hapax.protocol.Outcome;
import io.hapax.protocol.Serving;
import io.hapax.protocol.Session;
import io.hapax.protocol.TableContext;
import io.hapax.protocol.ViewBackend;
import io.hapax.rows.Keys;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a table exact while inserts go on without a replica that is down. Thread-safe.
 *
 * <ul>
 *   <li>A commit that went unanswered there may land whenever the replica wakes. Its keys stay pending, and requests with
 *       one of them are refused.
 *   <li>Such a commit is sent again only if it has an expiry. Until then its token is all that stops a second landing, so
 *       new commits wait rather than push that token out of the deduplication window.
 *   <li>While rows may be on that replica alone, a key that is not found does not count as removed.
 * </ul>
 */
final class Failover {
    /** Direct inserts use up the window too, so it is measured again after this time. */
    private static final Duration HEADROOM_LIFETIME = Duration.ofSeconds(1);

    private static final Duration LONGEST_PAUSE = Duration.ofSeconds(5);

    private final DedupState state;
    private final TableContext context;
    private final Map<FailedCommit.Sent, Waiting> waiting = new ConcurrentHashMap<>();
    private final List<FailedCommit.Sent> resent = new CopyOnWriteArrayList<>();
    private volatile Optional<String> lacksPartsOf = Optional.empty();
    private @Nullable Headroom headroom;

    private record Waiting(Set<ByteBuffer> keys, String replica) {}

    /** How many more commits the deduplication windows had room for at that time. */
    private record Headroom(long nanos, CompletableFuture<AtomicLong> commits) {}

    /**
     * What became of a failed commit.
     *
     * @param completed whether a resend has stored all its rows, in the table and in every view
     */
    record Fate(BitSet landed, boolean completed) {}

    Failover(DedupState state) {
        this.state = state;
        this.context = state.context;
    }

    /**
     * Finds out which rows of a failed commit a replicated table has.
     *
     * @param lookup returns those that it has now
     * @param onWaiting is told when only a replica that is down can tell, which is then waited for
     */
    Fate fateOf(FailedCommit.Sent sent, Keys keys, GuardFutures.Task<BitSet> lookup, Consumer<GuardException> onWaiting)
            throws IOException {
        boolean acknowledged = false;
        while (true) {
            List<LateCommit> copies = context.writes.copiesOf(sent.commit());
            Serving<DedupState> serving = state.servingAfter(LogicalClock.next());
            BitSet landed = lookup.run();
            Optional<String> unfetched = serving.snapshot().lacksPartsOf();
            if (landed.cardinality() == keys.count()) {
                if (!sent.hasViews() && !resent.contains(sent)) {
                    // The commit itself has stored every row, so it has nothing left to do.
                    context.writes.dismiss(sent.commit());
                }
                if (acknowledged || copies.isEmpty() || !sent.hasViews()) {
                    return settled(sent, new Fate(landed, acknowledged));
                }
            }
            if (copies.isEmpty() && unfetched.isEmpty()) {
                if (state.servingAfter(LogicalClock.next()).commits().equals(serving.commits())) {
                    return settled(sent, new Fate(landed, false));
                }
            } else if (!acknowledged && unfetched.isEmpty() && mayResend(sent, copies, serving.snapshot(), landed)) {
                acknowledged = resend(sent, serving);
            } else if (context.writes.copiesOf(sent.commit()).equals(copies)) {
                String replica = copies.isEmpty() ? unfetched.orElseThrow() : sent.replica();
                waiting.put(sent, new Waiting(keys.toSet(), replica));
                onWaiting.accept(onlyKnownTo(replica));
                acknowledged = false;
                // A resend may be waiting for a view's target, whose parts no snapshot shows.
                boolean mayExpire =
                        copies.stream().anyMatch(copy -> copy.expiryNanos().isPresent());
                pauseWhile(
                        mayExpire ? Duration.ofSeconds(1) : LONGEST_PAUSE,
                        () -> context.writes.copiesOf(sent.commit()).equals(copies) && lacksPartsOf.equals(unfetched));
            }
        }
    }

    private void pauseWhile(Duration limit, BooleanSupplier unchanged) {
        long began = context.scheduler.nanos();
        do {
            context.scheduler.await(state.closed, LONGEST_PAUSE.dividedBy(20));
        } while (unchanged.getAsBoolean() && !state.closed.isDone() && !context.scheduler.hasPassed(limit, began));
    }

    private Fate settled(FailedCommit.Sent sent, Fate fate) {
        waiting.remove(sent);
        return fate;
    }

    private boolean mayResend(FailedCommit.Sent sent, List<LateCommit> copies, TableSnapshot now, BitSet landed)
            throws IOException {
        TableSnapshot before = sent.status().snapshot();
        ViewBackend views = context.store.views();
        return copies.stream().allMatch(copy -> copy.expiryNanos().isPresent())
                && now.definition().equals(before.definition())
                && (landed.isEmpty() || !mayHaveReplacedPartition(before.parts(), now.parts()))
                && views.commitsUntilTokenLoss(before) > 2 * Session.FOR_COMMITS
                && views.resendHazard(before).isEmpty();
    }

    /** A partition that was replaced, or detached and attached, starts at a later block. It has its rows, but no tokens. */
    private static boolean mayHaveReplacedPartition(PartList before, PartList now) {
        Map<String, Long> first = firstBlocks(before);
        return firstBlocks(now).entrySet().stream()
                .anyMatch(start -> start.getValue() > first.getOrDefault(start.getKey(), 0L));
    }

    private static Map<String, Long> firstBlocks(PartList parts) {
        return parts.data().collect(Collectors.toMap(Part::partition, Part::minBlock, Math::min));
    }

    /** Returns true if ClickHouse acknowledges it. That alone proves no row: it also does when the first copy's quorum fails. */
    private boolean resend(FailedCommit.Sent sent, Serving<DedupState> serving) throws GuardException {
        synchronized (this) {
            resent.add(sent);
            headroom = null;
        }
        Outcome outcome = serving.commits().inSession(session -> context.insert(session, sent.commit()));
        if (outcome instanceof Outcome.Stored) {
            return true;
        }
        if (!(outcome instanceof Outcome.Refused)) {
            serving.commits().abort(true);
        }
        throw onlyKnownTo(sent.replica());
    }

    /** The commits that were sent again, and whose first copy may still land. */
    private List<FailedCommit.Sent> unfencedResends() {
        resent.removeIf(sent -> context.writes.copiesOf(sent.commit()).isEmpty());
        return List.copyOf(resent);
    }

    /** Throws if one more commit could push the token of a resent commit out of a deduplication window. */
    void requireHeadroom() throws GuardException {
        List<FailedCommit.Sent> unfenced = resent.isEmpty() ? List.of() : unfencedResends();
        if (!unfenced.isEmpty()
                && GuardFutures.get(context.scheduler, headroom(unfenced)).get() <= Session.FOR_COMMITS) {
            throw new UnavailableException(("An insert into %s may still arrive from the replica '%s', and more inserts"
                            + " would push its token out of the deduplication window. They go on once that replica answers,"
                            + " loses its session with Keeper, or is dropped")
                    .formatted(context.table, unfenced.get(0).replica()));
        }
    }

    private synchronized CompletableFuture<AtomicLong> headroom(List<FailedCommit.Sent> unfenced) {
        if (headroom == null
                || (headroom.commits.isDone() && context.scheduler.hasPassed(HEADROOM_LIFETIME, headroom.nanos))) {
            headroom = new Headroom(context.scheduler.nanos(), GuardFutures.spawn(context.scheduler, () -> {
                long least = Long.MAX_VALUE;
                for (FailedCommit.Sent sent : unfenced) {
                    least = Math.min(
                            least,
                            context.store
                                    .views()
                                    .commitsUntilTokenLoss(sent.status().snapshot()));
                }
                return new AtomicLong(least);
            }));
        }
        return headroom.commits;
    }

    /** Counts a commit against the headroom, which is measured again once it is used up. */
    synchronized void committing() {
        if (headroom != null
                && headroom.commits.isDone()
                && !headroom.commits.isCompletedExceptionally()
                && headroom.commits.join().decrementAndGet() <= 2 * Session.FOR_COMMITS) {
            headroom = null;
        }
    }

    /** Throws if one of the rows has the key of a commit that waits for a replica. */
    void requireNoneWaiting(Keys keys, BitSet rows) throws UnavailableException {
        for (Waiting commit : waiting.values()) {
            if (!keys.rowsIn(commit.keys, rows).isEmpty()) {
                throw onlyKnownTo(commit.replica);
            }
        }
    }

    /** The replica that may have rows, or may yet store rows, that a read after this snapshot does not find. */
    Optional<String> awaitedReplica(TableSnapshot snapshot) {
        return snapshot.lacksPartsOf()
                .or(() -> unfencedResends().stream().findAny().map(FailedCommit.Sent::replica));
    }

    /** Throws unless a key that was not found after this snapshot may count as removed. */
    void requireAllRowsSeen(TableSnapshot snapshot) throws UnavailableException {
        Optional<String> replica = awaitedReplica(snapshot);
        if (replica.isPresent()) {
            throw onlyKnownTo(replica.get());
        }
    }

    TableSnapshot seen(TableSnapshot snapshot) {
        lacksPartsOf = snapshot.lacksPartsOf();
        return snapshot;
    }

    Optional<String> attention() {
        return lacksPartsOf
                .or(() -> waiting.values().stream().findAny().map(Waiting::replica))
                .map(replica ->
                        "Inserts go on without the replica '%s', but those with a key that only it may have get a 503"
                                .formatted(replica));
    }

    private UnavailableException onlyKnownTo(String replica) {
        return new UnavailableException(
                ("Only the replica '%s', which is down, can tell whether %s has some of these keys."
                                + " Send them again once it is back, or has been removed with SYSTEM DROP REPLICA")
                        .formatted(replica, context.table));
    }
}
