package io.hapax.upsert;

import static java.util.Objects.requireNonNull;

import io.hapax.api.GuardException;
import io.hapax.api.GuardStatus;
import io.hapax.api.StoppedException;
import io.hapax.api.UnavailableException;
import io.hapax.concurrent.LogicalClock;
import io.hapax.dictionary.KeyIdSet;
import io.hapax.dictionary.KeyIds;
import io.hapax.parts.Definition;
import io.hapax.parts.Part;
import io.hapax.parts.PartChanges;
import io.hapax.parts.PartFilter;
import io.hapax.parts.PartList;
import io.hapax.parts.PartTracker;
import io.hapax.parts.TableSnapshot;
import io.hapax.protocol.Checkpoint;
import io.hapax.protocol.Commit;
import io.hapax.protocol.CommitQueue;
import io.hapax.protocol.DictionaryManifest;
import io.hapax.protocol.Outcome;
import io.hapax.protocol.OutdatedKeysException;
import io.hapax.protocol.Session;
import io.hapax.protocol.SyncedParts;
import io.hapax.protocol.SyncedParts.BucketPosition;
import io.hapax.protocol.TableContext;
import io.hapax.protocol.TableState;
import io.hapax.rows.InsertFormat;
import io.hapax.rows.Keys;
import io.hapax.types.Column;
import io.hapax.upsert.merge.Declaration;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Commits to a primary-key table, and keeps its {@link UpsertCache} in step with the storage. While the gateway's own commits
 * explain the parts, it reads nothing. Otherwise it reads the entries past the offsets of the last sync, or all entries if
 * someone has removed rows directly in ClickHouse.
 */
public final class UpsertState implements TableState {
    /** A larger buffer is not kept from one commit to the next. */
    private static final int MAX_IDLE_BUFFER_BYTES = 8 << 20;

    /** The dictionary is rebuilt once it holds more keys of dropped partitions than this, and than live ones. */
    private static final long MAX_DEAD_KEYS = 1_000_000;

    /** The names of the checkpoint's further bitmaps. */
    private static final String RECENT = "recent";

    private static final String VERSIONED = "versioned";

    /** Starts the names under which erasures stand in {@link #dropping}, for any partition. No partition id has a space. */
    private static final String ERASURE = "erasure ";

    final UpsertCache cache;

    private final TableContext context;
    private final UpsertBackend storage;
    private final InsertFormat format;
    private final PartTracker parts;
    private final Optional<SyncedParts> saved;

    /** The partitions that the gateway is dropping, each with the stamp at which that ended. */
    private final Map<String, Long> dropping = new ConcurrentHashMap<>();

    private final AtomicLong unsyncedRows = new AtomicLong();
    private volatile boolean outdated;
    private volatile List<String> attention = List.of();
    private @Nullable Definition table;
    private List<Long> syncedOffsets;

    private final Queue<ByteBuf> idleBuffers = new ConcurrentLinkedQueue<>();

    /** The commits that have failed since the last recovery. */
    private final List<UpsertBatch> inDoubt = new CopyOnWriteArrayList<>();

    UpsertState(TableContext context, UpsertCache cache, UpsertBackend storage, Restored restored) {
        this.context = context;
        this.cache = cache;
        this.storage = storage;
        this.saved = restored.checkpoint().map(Checkpoint::synced);
        this.parts = saved.map(SyncedParts::tracker).orElseGet(PartTracker::new);
        this.outdated =
                restored.keysLost() || saved.filter(SyncedParts::needsScan).isPresent();
        this.syncedOffsets = saved.map(last ->
                        last.marks().stream().map(BucketPosition::offset).toList())
                .orElse(Collections.nCopies(cache.schema.buckets, 0L));
        List<String> columns = Stream.concat(UpsertBackend.HEAD.stream(), cache.schema.declaration.names().stream())
                .toList();
        this.format = new InsertFormat(columns, "RowBinary", ByteBuffer.allocate(0), storage.commitSettings());
        restored.checkpoint().map(last -> last.segments().get(0).ids()).ifPresent(ids -> {
            cache.live.addAll(requireNonNull(ids.get(Checkpoint.Segment.STORED)));
            cache.recent.addAll(ids.getOrDefault(RECENT, cache.newSet()));
            cache.versioned.addAll(ids.getOrDefault(VERSIONED, cache.newSet()));
        });
    }

    @Override
    public int parallelCommits() {
        return Math.min(cache.schema.buckets, UpsertWriter.LANES);
    }

    /** Without a quorum, a late commit may build on rows that are lost with its replica. A replay would add those twice. */
    @Override
    public LateCommits lateCommits() {
        return cache.schema.quorum() > 0 ? LateCommits.RESENT : LateCommits.AWAITED;
    }

    /** Merges and inserts the group. It never throws, and records the outcome in each upsert. */
    void commit(List<PendingUpsert> group, Session session, CommitQueue commits) {
        ByteBuf rows = Objects.requireNonNullElseGet(idleBuffers.poll(), Unpooled::buffer);
        Optional<UpsertBatch> sent = Optional.empty();
        Optional<GuardException> error;
        try {
            var batch = new UpsertBatch(cache, group, rows);
            int rowCount = batch.write(storage);
            var commit = new Commit(
                    context.newToken(),
                    format,
                    Optional.empty(),
                    false,
                    rowCount,
                    out -> rows.getBytes(0, out, rows.writerIndex()));
            sent = Optional.of(batch);
            Outcome outcome = rowCount == 0 ? new Outcome.Stored() : context.insert(session, commit);
            if (outcome instanceof Outcome.Stored) {
                batch.publish();
                unsyncedRows.addAndGet(rowCount);
                if (rows.capacity() <= MAX_IDLE_BUFFER_BYTES / parallelCommits()) {
                    idleBuffers.add(rows);
                }
                return;
            }
            error = outcome.failure();
            sent = sent.filter(any -> !(outcome instanceof Outcome.Fenced));
            commits.abort(!(outcome instanceof Outcome.Refused));
        } catch (IOException | RuntimeException | OutOfMemoryError failure) {
            error = Optional.of(new UnavailableException("Cannot merge rows into " + context.table, failure));
            sent.ifPresent(any -> commits.abort(true));
        }
        sent.ifPresent(inDoubt::add);
        var failure = new PendingUpsert.Failure(
                error.orElseGet(() -> new UnavailableException("ClickHouse keeps losing the gateway's sessions")),
                sent,
                group.size() > 1);
        group.forEach(upsert -> upsert.failure = Optional.of(failure));
    }

    @Override
    public TableSnapshot recover(Session session, Progress progress) throws IOException {
        long stamp = LogicalClock.next();
        TableSnapshot now = context.store.table().snapshot(session);
        checkColumns(now.definition());
        if (outdated) {
            throw outdated();
        }
        if (table == null && saved.isEmpty()) {
            // If the read fails, the next attempt must start with an empty dictionary again.
            outdated = true;
            parts.startOver(now, PartFilter.ALL);
            read(true, true, progress);
            outdated = false;
            context.counters.rebuilds.increment();
        } else {
            catchUp(now, stamp, progress);
        }
        inDoubt.clear();
        return markSynced(now);
    }

    private void catchUp(TableSnapshot now, long stamp, Progress progress) throws IOException {
        Set<String> hashes = now.parts().data().map(Part::hash).collect(Collectors.toSet());
        boolean mergedAcrossRestart = now.clock().restartedSince(parts.clock())
                && !parts.parts().data().map(Part::hash).allMatch(hashes::contains);
        // Another owner may have given the block numbers of lost parts to new ones.
        if ((mergedAcrossRestart && table == null) || !advance(now, stamp, true)) {
            throw outdated();
        }
        // If the read or the count fails, the next snapshot would no longer show the restart.
        outdated = mergedAcrossRestart;
        if (parts.hasUnsynced() || !cache.recent.isEmpty() || cache.hasIdsToSkip()) {
            read(false, true, progress);
            context.counters.catchUps.increment();
        }
        // A merge may have closed the gap that a lost part left.
        if (mergedAcrossRestart && storage.countLive() != cache.live.size()) {
            throw outdated();
        }
        outdated = false;
    }

    @Override
    public TableSnapshot follow(Session session, CommitQueue commits, Reason reason) throws IOException {
        boolean drained = reason != Reason.REQUEST && commits.hold(TableContext.TIMEOUT);
        try {
            long stamp = LogicalClock.next();
            long ownRows = unsyncedRows.get();
            TableSnapshot now = context.store.table().snapshot(session);
            checkColumns(now.definition());
            if (outdated
                    || !advance(now, stamp, drained && ownRows > 0)
                    || (parts.isExact() && parts.addedRows() < ownRows)) {
                throw outdated();
            }
            if (!drained || commits.isClosed()) {
                return now;
            }
            if (!parts.isExact() || parts.addedRows() != ownRows) {
                read(false, parts.addedRows() > ownRows, (rows, expected) -> {});
                context.counters.catchUps.increment();
            }
            return markSynced(now);
        } catch (OutdatedKeysException reload) {
            commits.abort(false);
            throw reload;
        } catch (IOException | RuntimeException failure) {
            if (!cache.trusted) {
                commits.abort(false);
            }
            throw failure;
        } finally {
            commits.release();
        }
    }

    /** Moves on to the snapshot. Returns false if someone other than the gateway has removed rows. */
    private boolean advance(TableSnapshot now, long stamp, boolean counting) throws IOException {
        String uuid = table == null ? saved.orElseThrow().tableUuid() : table.uuid();
        if (!uuid.equals(now.definition().uuid())) {
            return false;
        }
        PartList before = parts.parts();
        PartChanges changes = parts.advance(now, context.store.table()::inactiveSince, counting);
        boolean erasing = dropping.keySet().stream().anyMatch(name -> name.startsWith(ERASURE));
        boolean expected = (erasing || dropping.keySet().containsAll(changes.partitionsWithRemovals()))
                && !changes.haveKeysChanged();
        if (dropping.values().removeIf(ended -> ended < stamp) || !before.equals(now.parts())) {
            cache.revision.incrementAndGet();
        }
        attention = now.definition().attention();
        return expected;
    }

    private void checkColumns(Definition definition) throws StoppedException {
        for (Declaration.Field declared : cache.schema.declaration.columns()) {
            if (!definition.schema().column(declared.name()).map(Column::type).equals(Optional.of(declared.type()))) {
                throw new StoppedException("Column '%s' of the table's storage is no longer a %s; change it back"
                        .formatted(declared.name(), declared.type()));
            }
        }
    }

    /** @param rowsMayDiffer whether the table may hold newer rows than the cache */
    private void read(boolean rebuilding, boolean rowsMayDiffer, Progress progress) throws IOException {
        cache.change(() -> cache.trusted = false);
        if (rowsMayDiffer) {
            cache.rows.clear();
        }
        var reader = new EntryReader(cache, rebuilding, parts.parts().rows(), progress, inDoubt);
        if (parts.hasUnsynced()) {
            storage.readEntries(syncedOffsets, parts.unsynced(), reader);
        }
        if (!reader.finish()) {
            throw outdated();
        }
    }

    private OutdatedKeysException outdated() {
        outdated = true;
        cache.change(() -> cache.trusted = false);
        return new OutdatedKeysException();
    }

    private TableSnapshot markSynced(TableSnapshot now) {
        List<Long> offsets = Arrays.stream(cache.offsets).boxed().toList();
        if (parts.hasUnsynced() || !offsets.equals(syncedOffsets)) {
            cache.revision.incrementAndGet();
        }
        parts.markSynced();
        unsyncedRows.set(0);
        syncedOffsets = offsets;
        table = now.definition();
        attention = now.definition().attention();
        cache.change(() -> {
            cache.recent.clear();
            cache.trusted = true;
        });
        return now;
    }

    /** Removes all rows, and has the dictionary rebuilt. The caller has the commit queue to itself. */
    void truncate(Session session, CommitQueue commits) throws IOException {
        var unused = outdated();
        try {
            storage.truncate(session);
            cache.change(() -> Arrays.setAll(cache.offsets, bucket -> cache.offsets[bucket] + 1));
        } finally {
            commits.abort(false);
        }
    }

    /**
     * Drops a partition, and takes its keys out of the live ones. They stay in the dictionary until they outnumber those.
     * The caller has the commit queue to itself, and no commit has come since the last sync.
     */
    void drop(String partition, Session session, CommitQueue commits) throws IOException {
        KeyIdSet gone = cache.newSet();
        storage.readEntries(partition, entry -> {
            Keys key = Keys.of(entry.key());
            long keyId = entry.kind() == UpsertBackend.Kind.EVENT
                    ? cache.eventIds(key)[0]
                    : cache.keyIds(key, new int[] {entry.bucket()}, false)[0];
            if (keyId != KeyIds.NONE) {
                gone.add(keyId);
            }
            return true;
        });
        dropping.put(partition, Long.MAX_VALUE);
        boolean dropped = false;
        try {
            storage.dropPartition(session, partition);
            cache.change(() -> {
                cache.live.removeAll(gone);
                cache.versioned.removeAll(gone);
                gone.forEach(cache.rows::remove);
            });
            dropping.put(partition, LogicalClock.next());
            dropped = true;
        } finally {
            long live = cache.read(cache.live::size);
            if (!dropped || cache.dictionary.keyCount() - live > Math.max(MAX_DEAD_KEYS, live)) {
                var unused = outdated();
                commits.abort(false);
            }
        }
    }

    /** Deletes the history of erased keys, while commits go on. It leaves their tombstones, so no key needs reloading. */
    void purgeErased(Keys keys) throws IOException {
        String name = ERASURE + LogicalClock.next();
        dropping.put(name, Long.MAX_VALUE);
        try {
            storage.purgeErased(keys);
        } finally {
            dropping.put(name, LogicalClock.next());
        }
    }

    @Override
    public boolean isDue() {
        return false;
    }

    @Override
    public long revision() {
        return cache.revision.get();
    }

    @Override
    public Checkpoint capture(boolean last) {
        Definition known = requireNonNull(table);
        return cache.read(() -> {
            List<BucketPosition> positions = IntStream.range(0, cache.schema.buckets)
                    .mapToObj(bucket -> new BucketPosition(
                            syncedOffsets.get(bucket),
                            cache.idsBefore[bucket],
                            Math.max(cache.idsUsed[bucket], last ? 0 : cache.reservation.wanted(bucket))))
                    .toList();
            PartFilter unread = parts.hasUnsynced() ? parts.unsynced() : null;
            // While a partition is being dropped, the parts and the live keys need not agree.
            boolean needsScan = outdated || !dropping.isEmpty();
            var synced = new SyncedParts(
                    known.uuid(),
                    known.keyTypes(),
                    parts.parts(),
                    parts.clock(),
                    unread,
                    needsScan,
                    0,
                    0,
                    false,
                    last,
                    positions);
            var ids = Map.of(
                    Checkpoint.Segment.STORED,
                    cache.live.copy(),
                    RECENT,
                    cache.recent.copy(),
                    VERSIONED,
                    cache.versioned.copy());
            return new Checkpoint(
                    0,
                    List.of(new Checkpoint.Segment(0, DictionaryManifest.NONE, 0, 0, PartFilter.ALL, ids)),
                    synced,
                    List.of());
        });
    }

    @Override
    public GuardStatus.Contents contents() {
        return new GuardStatus.Contents(cache.rowCount(), cache.dictionary.indexBytes(), 0, 0, List.of(), attention);
    }

    @Override
    public void close(GuardException error) {
        cache.change(() -> cache.trusted = false);
        cache.rows.clear();
    }
}
