package io.hapax.guard;

import io.hapax.dictionary.Dictionary;
import io.hapax.dictionary.Extent;
import io.hapax.guard.Store.Archive;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Saves a ledger to ClickHouse and brings it back. Keys are stored before the checkpoint that counts on them; otherwise
 * a restart could give a live id to a new key, whose first row would be dropped. The state is captured during a pause and
 * written while commits go on. Keeper's thread only, but for {@link #nextSaved}.
 */
final class Checkpointer {
    private static final Logger LOG = LoggerFactory.getLogger(Checkpointer.class);
    private static final Duration INTERVAL = Duration.ofSeconds(5);
    private static final long NEVER_SAVED = -1;

    private final GuardContext guard;
    private final Archive archive;
    private final Path directory;
    private final Reserve reserve;
    private final int shards;
    private final List<CompletableFuture<Void>> waiters = new ArrayList<>();
    /** The last checkpoint that this gateway stored, which tells a standby when there is more to follow. */
    volatile long savedSequence;

    private Lineage lineage = Lineage.NONE;
    private long sequence;
    private long savedRevision = NEVER_SAVED;
    private long savedNanos;
    private @Nullable Save saving;

    private record Save(long revision, CompletableFuture<Lineage> done) {}

    Checkpointer(GuardContext guard, Path directory, Reserve reserve) {
        this.guard = guard;
        this.reserve = reserve;
        this.archive = guard.store().archive();
        this.directory = directory;
        this.shards = guard.options().shards();
    }

    /** Call after each fence. Returns the ledger to go on with: the given one, or else the last that was saved. */
    Ledger restore(@Nullable Ledger current, CatchUp.Progress progress) throws IOException {
        saving = null;
        savedRevision = NEVER_SAVED;
        Optional<Checkpoint> last = archive.lastCheckpoint();
        sequence = Math.max(sequence, last.map(Checkpoint::sequence).orElse(0L));
        Lineage stored =
                current != null ? lineage : last.map(Checkpoint::lineage).orElse(Lineage.NONE);
        Ledger ledger = current != null ? current : load(stored, last, progress);
        lineage = current != null || !ledger.incomplete ? stored : Lineage.NONE;
        return ledger;
    }

    /** Whether another gateway has saved since this one last did. ClickHouse may have lost its registration. */
    boolean isOvertaken() throws IOException {
        return archive.lastCheckpoint()
                .filter(last -> last.sequence() > sequence)
                .isPresent();
    }

    private Ledger load(Lineage stored, Optional<Checkpoint> checkpoint, CatchUp.Progress progress) throws IOException {
        Dictionary dictionary = reserve.take(stored, progress);
        try {
            Ledger ledger = checkpoint.isPresent() ? new Ledger(dictionary, checkpoint.get()) : new Ledger(dictionary);
            List<Extent> found = dictionary.extents();
            if (!found.equals(stored.extents(shards))) {
                ledger.cutBackTo(found);
            }

            return ledger;
        } catch (IOException | RuntimeException failure) {
            dictionary.close();
            throw failure;
        }
    }

    /** Returns an empty ledger in place of this one, whose keys go from memory, from the files and from ClickHouse. */
    Ledger startAfresh(Ledger outdated, Session session) throws IOException {
        finishSaving();
        outdated.broken = true;
        saving = null;
        savedRevision = NEVER_SAVED;
        lineage = Lineage.NONE;
        archive.deleteKeys(session);
        outdated.dictionary.close();
        return new Ledger(Dictionary.open(directory, lineage.extents(shards)));
    }

    /** Completes when a checkpoint captured after this call is stored. Any thread may ask. */
    CompletableFuture<Void> nextSaved() {
        var saved = new CompletableFuture<Void>();
        synchronized (waiters) {
            waiters.add(saved);
        }
        guard.keeper().ring();
        return saved;
    }

    boolean isAwaited() {
        synchronized (waiters) {
            return !waiters.isEmpty();
        }
    }

    /** A write that failed may still land, and a second one would store its keys twice. */
    boolean needsFence() {
        return saving != null && saving.done.isCompletedExceptionally();
    }

    boolean isDue(Ledger ledger) {
        if (saving != null) {
            if (!saving.done.isDone() || needsFence()) {
                return false;
            }
            lineage = saving.done.join();
            savedRevision = saving.revision;
            saving = null;
        }
        return isAwaited()
                || savedRevision == NEVER_SAVED
                || (ledger.revision.get() != savedRevision && guard.scheduler().hasPassed(INTERVAL, savedNanos));
    }

    /** Starts a checkpoint if one is due. The ledger must cover a look, with commits paused ever since. */
    void saveIfDue(Ledger ledger, Owner owner, List<Doubt> furtherDoubts) throws UnavailableException {
        if (!isDue(ledger)) {
            return;
        }
        List<CompletableFuture<Void>> served = takeWaiters();
        if (ledger.revision.get() == savedRevision) {
            served.forEach(waiter -> waiter.complete(null));
            return;
        }
        var done = new CompletableFuture<Lineage>();
        var unused = done.whenComplete((saved, failure) -> {
            served.forEach(waiter -> Futures.finish(waiter, failure));
            guard.keeper().ring();
        });
        List<Extent> to;
        try {
            to = ledger.dictionary.extents();
            reserve.mark(to);
        } catch (IOException failure) {
            UnavailableException error = ledger.brokenBy(failure);
            done.completeExceptionally(error);
            throw error;
        }
        var captured = new Checkpoint(
                ++sequence,
                lineage,
                ledger.live.copy(),
                ledger.covered(),
                Stream.concat(ledger.doubts.stream(), furtherDoubts.stream()).toList());
        boolean isFirst = savedRevision == NEVER_SAVED;
        saving = new Save(ledger.revision.get(), done);
        savedNanos = guard.scheduler().nanos();
        Session session = Session.ofCheckpoints(owner);
        // Counted from now, so that the owner cannot pass for one with nothing left to write.
        guard.writes().begin(session);
        guard.scheduler().spawn(() -> {
            try {
                done.complete(store(captured, isFirst, ledger.dictionary, to, session));
            } catch (IOException | RuntimeException | OutOfMemoryError failure) {
                LOG.warn("Cannot save a checkpoint of {}: {}", guard.table(), failure.toString());
                done.completeExceptionally(new UnavailableException("Cannot save a checkpoint", failure));
            }
        });
    }

    /** Stores the keys that ClickHouse lacks, and then the checkpoint. Returns the lineage that it names. */
    private Lineage store(Checkpoint captured, boolean isFirst, Dictionary dictionary, List<Extent> to, Session session)
            throws IOException {
        try {
            Lineage base = isFirst ? unlessDamaged(captured.lineage()) : captured.lineage();
            List<Extent> from = base.extents(shards);
            Lineage next = to.equals(from) ? base : base.extendedBy(session.owner(), to);
            guard.writes().run(session, () -> {
                archive.saveKeys(session, dictionary, from, to);
                archive.save(
                        session,
                        new Checkpoint(
                                captured.sequence(), next, captured.live(), captured.coverage(), captured.doubts()));
            });
            savedSequence = captured.sequence();
            return next;
        } finally {
            guard.writes().answered(session);
        }
    }

    /** Counting reads all the dictionary's rows, so it is left to an owner's first checkpoint and holds no commit up. */
    private Lineage unlessDamaged(Lineage stored) throws IOException {
        if (stored.keyCount() == 0 || archive.countKeys(stored) == stored.keyCount()) {
            return stored;
        }
        LOG.warn("ClickHouse has lost dictionary rows of {}; storing the dictionary again", guard.table());
        return Lineage.NONE;
    }

    /** Returns once the ledger as it is now has been stored. */
    void saveNow(Ledger ledger, Owner owner, List<Doubt> furtherDoubts) throws GuardException {
        finishSaving();
        var unused = nextSaved();
        saveIfDue(ledger, owner, furtherDoubts);
        finishSaving();
    }

    private void finishSaving() throws GuardException {
        if (saving != null) {
            Futures.get(guard.scheduler(), saving.done);
        }
    }

    void failWaiters(GuardException error) {
        takeWaiters().forEach(waiter -> waiter.completeExceptionally(error));
    }

    private List<CompletableFuture<Void>> takeWaiters() {
        synchronized (waiters) {
            var taken = List.copyOf(waiters);
            waiters.clear();
            return taken;
        }
    }
}
