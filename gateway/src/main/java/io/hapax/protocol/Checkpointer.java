package io.hapax.protocol;

import io.hapax.api.Doubt;
import io.hapax.api.GuardException;
import io.hapax.api.GuardFutures;
import io.hapax.api.UnavailableException;
import io.hapax.dictionary.BucketEnd;
import io.hapax.dictionary.KeyDictionary;
import io.hapax.protocol.TableState.Progress;
import io.hapax.protocol.TableState.Restored;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Saves a table's state to ClickHouse while commits go on, and loads it again. Keys are stored before the checkpoint that
 * refers to them. Otherwise a restart could give a stored id to a new key, whose first row would be dropped. For the
 * coordinator's thread, except {@link #nextSaved} and {@link #savedSequence}.
 */
final class Checkpointer {
    private static final Logger LOG = LoggerFactory.getLogger(Checkpointer.class);
    private static final Duration INTERVAL = Duration.ofSeconds(5);
    private static final long NEVER_SAVED = -1;

    private final TableContext context;
    private final CheckpointStore store;
    private final Dictionaries dictionaries;
    private final Backoff backoff = new Backoff(Duration.ofMillis(200), Duration.ofSeconds(30));
    private final AtomicReference<CompletableFuture<Void>> awaited = new AtomicReference<>();
    private volatile long savedSequence;

    /** The last stored checkpoint's, by segment. */
    private Map<Integer, DictionaryManifest> manifests = Map.of();

    /** Tags the dictionary rows that it writes. It changes after a failed save, whose rows may still land. */
    private long writer;

    /** Whether ClickHouse may have lost dictionary rows since they were last counted. */
    private boolean mustCount;

    private int deletedBefore;
    private long sequence;
    private long savedRevision = NEVER_SAVED;
    private long notBeforeNanos;
    private long startedNanos;
    private @Nullable Save saving;

    private record Save(long revision, CompletableFuture<Checkpoint> done) {}

    private record Upload(Checkpoint.Segment segment, KeyDictionary dictionary, List<BucketEnd> ends) {}

    Checkpointer(TableContext context, Dictionaries dictionaries) {
        this.context = context;
        this.store = context.store.checkpoints();
        this.dictionaries = dictionaries;
        this.notBeforeNanos = context.scheduler.nanos();
    }

    /** The last checkpoint that this gateway stored, which tells a standby when there is more to follow. */
    long savedSequence() {
        return savedSequence;
    }

    /** Loads the last checkpoint and its dictionaries. Call it only after a fence. */
    Restored restore(Progress progress) throws IOException {
        Optional<Checkpoint> last = store.last();
        List<Checkpoint.Segment> segments = last.map(Checkpoint::segments).orElse(List.of());
        boolean complete = dictionaries.load(segments, false, progress);
        sequence = Math.max(sequence, last.map(Checkpoint::sequence).orElse(0L));
        startFrom(complete ? segments : List.of());
        return new Restored(
                dictionaries, last, !complete, last.map(Checkpoint::doubts).orElse(List.of()));
    }

    /** Deletes all keys, from memory, from the files and from ClickHouse. */
    Restored discardKeys(Session session, List<Doubt> doubts) throws IOException {
        awaitSave();
        startFrom(List.of());
        dictionaries.delete(any -> true);
        context.writes.run(session, () -> {
            store.deleteKeysBefore(session, Integer.MAX_VALUE);
            return true;
        });
        return new Restored(dictionaries, Optional.empty(), false, doubts);
    }

    private void startFrom(List<Checkpoint.Segment> segments) {
        manifests = manifestsOf(segments);
        deletedBefore = 0;
        recountKeys();
    }

    private static Map<Integer, DictionaryManifest> manifestsOf(List<Checkpoint.Segment> segments) {
        return segments.stream().collect(Collectors.toMap(Checkpoint.Segment::number, Checkpoint.Segment::manifest));
    }

    /** Has the next checkpoint saved at once, and the stored keys counted first, as after a restart of ClickHouse. */
    void recountKeys() {
        saving = null;
        // Keys that are stored again must not share a tag with their first rows, which may survive or come back.
        writer = context.scheduler.random();
        mustCount = true;
        savedRevision = NEVER_SAVED;
        notBeforeNanos = context.scheduler.nanos();
    }

    /** Whether another gateway has saved since this one did. The fence misses that if ClickHouse lost the other's epoch. */
    boolean isOutdated() throws IOException {
        return store.last().filter(last -> last.sequence() > sequence).isPresent();
    }

    /** Completes when a checkpoint captured after this call is stored. */
    CompletableFuture<Void> nextSaved() {
        CompletableFuture<Void> saved =
                awaited.updateAndGet(waiting -> waiting == null ? new CompletableFuture<>() : waiting);
        context.coordinator.signal();
        return saved;
    }

    boolean isAwaited() {
        return awaited.get() != null;
    }

    void failWaiters(GuardException error) {
        Optional.ofNullable(awaited.getAndSet(null)).ifPresent(waiting -> waiting.completeExceptionally(error));
    }

    /**
     * Applies the result of a save that has ended. Returns false if it failed: its write may still be running, or its session
     * may be lost.
     */
    boolean collect() throws IOException {
        Save ended = saving;
        if (ended == null || !ended.done.isDone()) {
            return true;
        }
        saving = null;
        if (ended.done.isCompletedExceptionally()) {
            writer = context.scheduler.random();
            notBeforeNanos = context.scheduler.nanos() + backoff.next().toNanos();
            return false;
        }
        List<Checkpoint.Segment> segments = ended.done.join().segments();
        manifests = manifestsOf(segments);
        savedRevision = ended.revision;
        mustCount = false;
        backoff.reset();
        if (deletedBefore < segments.get(0).number()) {
            deletedBefore = segments.get(0).number();
            dictionaries.delete(segment -> segment < deletedBefore);
        }
        return true;
    }

    /** Starts a checkpoint if the state has changed and the last is five seconds old, or if someone waits for one. */
    void saveIfDue(TableState state, WriterEpoch epoch) {
        if (saving != null) {
            return;
        }
        boolean changed = state.revision() != savedRevision;
        boolean timely = context.scheduler.nanos() - notBeforeNanos >= 0
                && (savedRevision == NEVER_SAVED || context.scheduler.hasPassed(INTERVAL, startedNanos));
        if (isAwaited() || (changed && timely)) {
            save(state, epoch, false);
        }
    }

    /** Returns once the state, as it is after its last write, has been stored. */
    void saveLast(TableState state, WriterEpoch epoch) throws IOException {
        awaitSave();
        savedRevision = NEVER_SAVED;
        save(state, epoch, true);
        awaitSave();
    }

    private void awaitSave() throws IOException {
        Save running = saving;
        if (running != null) {
            context.scheduler.await(running.done);
            if (!collect()) {
                GuardFutures.get(context.scheduler, running.done);
            }
        }
    }

    private void save(TableState state, WriterEpoch epoch, boolean last) {
        CompletableFuture<Void> served = Objects.requireNonNullElseGet(awaited.getAndSet(null), CompletableFuture::new);
        long revision = state.revision();
        if (revision == savedRevision) {
            served.complete(null);
            return;
        }
        try {
            // The bitmaps come first, so that the dictionaries hold every id in them.
            Checkpoint captured = state.capture(last);
            var uploads = new ArrayList<Upload>();
            for (Checkpoint.Segment segment : captured.segments()) {
                DictionaryManifest stored = manifests.getOrDefault(segment.number(), DictionaryManifest.NONE);
                uploads.add(new Upload(
                        segment.with(stored), dictionaries.of(segment.number()), dictionaries.mark(segment.number())));
            }
            // A checkpoint of an earlier epoch that lands late must not outrank this one.
            sequence = Math.max(sequence + 1, epoch.number() << Integer.SIZE);
            var save = new Save(
                    revision,
                    start(new Checkpoint(sequence, List.of(), captured.synced(), captured.doubts()), uploads, epoch));
            saving = save;
            startedNanos = context.scheduler.nanos();
            var unused = save.done.whenComplete((saved, failure) -> {
                GuardFutures.complete(served, failure);
                context.coordinator.signal();
            });
        } catch (IOException files) {
            served.completeExceptionally(dictionaries.failed(files));
        } catch (RuntimeException | OutOfMemoryError failure) {
            served.completeExceptionally(context.explain(failure));
            throw failure;
        }
    }

    private CompletableFuture<Checkpoint> start(Checkpoint captured, List<Upload> uploads, WriterEpoch epoch) {
        Session session = Session.ofCheckpoints(epoch);
        long tag = writer;
        boolean counting = mustCount;
        int firstSegment = uploads.get(0).segment.number();
        boolean deleting = deletedBefore < firstSegment;
        return GuardFutures.spawn(context.scheduler, () -> {
            try {
                var segments = new ArrayList<Checkpoint.Segment>();
                for (Upload upload : uploads) {
                    segments.add(storeKeys(upload, counting, tag, session));
                }
                var checkpoint =
                        new Checkpoint(captured.sequence(), segments, captured.synced(), captured.doubts(), epoch);
                store.save(session, checkpoint);
                savedSequence = checkpoint.sequence();
                if (deleting) {
                    store.deleteKeysBefore(session, firstSegment);
                }
                return checkpoint;
            } catch (IOException | RuntimeException | OutOfMemoryError failure) {
                LOG.warn("Cannot save a checkpoint of {}: {}", context.table, failure.toString());
                throw new UnavailableException("Cannot save a checkpoint", failure);
            }
        });
    }

    /** Stores the keys that ClickHouse lacks, and returns the segment with the manifest that names them. */
    private Checkpoint.Segment storeKeys(Upload upload, boolean counting, long tag, Session session)
            throws IOException {
        int number = upload.segment.number();
        DictionaryManifest manifest = upload.segment.manifest();
        if (counting && manifest.keyCount() > 0 && store.countRows(number, manifest) != manifest.rowCount()) {
            LOG.warn("ClickHouse has lost dictionary rows of {}; storing the dictionary again", context.table);
            manifest = DictionaryManifest.NONE;
        }
        List<BucketEnd> from = manifest.ends(upload.ends.size());
        if (!from.equals(upload.ends)) {
            long rows = store.saveKeys(session, number, tag, upload.dictionary, from, upload.ends);
            manifest = manifest.extendedBy(tag, upload.ends, rows);
        }
        return upload.segment.with(manifest);
    }
}
