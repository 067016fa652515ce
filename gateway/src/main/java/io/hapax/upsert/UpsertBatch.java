package io.hapax.upsert;

import static java.util.Objects.requireNonNull;

import io.hapax.api.RefusedException;
import io.hapax.api.UnavailableException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.dictionary.KeyIdSet;
import io.hapax.dictionary.KeyIds;
import io.hapax.rows.Keys;
import io.hapax.rows.KeysBuilder;
import io.hapax.upsert.UpsertBackend.Change;
import io.hapax.upsert.UpsertBackend.Kind;
import io.hapax.upsert.merge.Changes;
import io.hapax.upsert.merge.UpsertSchema;
import io.hapax.upsert.merge.Write;
import io.netty.buffer.ByteBuf;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/**
 * One commit to a primary-key table: it applies its senders' rows one by one to the current rows, and encodes the result.
 * A key's new row, its changes and their event ids share a partition, so they land together or not at all. The cache
 * changes only in {@link #publish}. For one thread at a time.
 */
final class UpsertBatch {
    /** Bounds both the rows read for a commit and the commit itself. Further rows wait for the next commit. */
    private static final int MAX_BYTES = 32 << 20;

    /** ClickHouse's default limit for one insert. */
    private static final int MAX_PARTITIONS = 100;

    private final UpsertCache cache;
    private final UpsertSchema schema;
    private final List<PendingUpsert> group;
    private final Map<Long, KeyState> states;
    private final Set<ByteBuffer> partitions = new HashSet<>();
    private final Set<Long> landed = new HashSet<>();
    private final ByteBuf out;
    private final KeyIdSet events;
    private final long[] firstOffsets;
    private final long[] offsets;
    private int rowCount;

    /** @param out receives the commit's rows */
    UpsertBatch(UpsertCache cache, List<PendingUpsert> group, ByteBuf out) {
        this.cache = cache;
        this.schema = cache.schema;
        this.group = group;
        this.out = out;
        states = new LinkedHashMap<>(
                2 * group.stream().mapToInt(upsert -> upsert.keys.length).sum());
        events = cache.newSet();
        firstOffsets = cache.offsets.clone();
        offsets = firstOffsets.clone();
    }

    /** Returns the number of rows to insert. */
    int write(UpsertBackend storage) throws IOException {
        var uncached = new KeysBuilder();
        for (PendingUpsert upsert : group) {
            resolve(upsert, uncached);
        }
        int count = uncached.count();
        while (count > 0 && !read(uncached.buildFirst(count), storage)) {
            count = (count + 1) / 2;
        }
        applyAll();
        for (KeyState state : states.values()) {
            if (state.isChanged()) {
                byte[] row = requireNonNull(state.row);
                head(Kind.ROW, state.change, state.bucket(), state.offset)
                        .writeByte(0)
                        .writeBytes(state.exists ? row : schema.tombstoneOf(row));
            }
        }
        return rowCount;
    }

    /** Finds the upsert's keys and their cached rows, and collects the keys whose rows must be read from ClickHouse. */
    private void resolve(PendingUpsert upsert, KeysBuilder uncached) throws UnavailableException {
        Changes changes = upsert.changes;
        upsert.events = cache.eventIds(changes.events);
        long[] keyIds = cache.keyIds(changes.keys, changes.buckets, changes.write.mayInsert());
        boolean reads = changes.write.readsStoredRow();
        var needed = new long[keyIds.length];
        Arrays.fill(needed, KeyIds.NONE);
        upsert.undecided.stream().forEach(row -> {
            KeyState state = stateOf(keyIds[row]);
            upsert.keys[row] = state;
            if (reads && state.existed && state.stored == null && !state.unread && !isRepeat(upsert, row)) {
                state.unread = true;
                needed[row] = state.keyId;
            }
        });
        byte[][] cached = cache.rows.get(needed);
        for (int row = 0; row < needed.length; row++) {
            if (cached[row] != null) {
                upsert.keys[row].stored = cached[row];
                upsert.keys[row].unread = false;
            } else if (needed[row] != KeyIds.NONE) {
                uncached.add(changes.keys.bytes(), changes.keys.start(row), changes.keys.end(row));
            }
        }
    }

    private KeyState stateOf(long keyId) {
        return states.computeIfAbsent(keyId * RowCache.SPREAD, any -> new KeyState(keyId, cache.live.contains(keyId)));
    }

    private boolean isRepeat(PendingUpsert upsert, int row) {
        return upsert.events.length > 0
                && (cache.live.contains(upsert.events[row]) || events.contains(upsert.events[row]));
    }

    /** Returns false if the rows are too large to hold together. */
    private boolean read(Keys keys, UpsertBackend storage) throws IOException {
        var rows = new HashMap<ByteBuffer, byte[]>();
        long[] bytes = {0};
        storage.readRows(keys, row -> {
            rows.put(ByteBuffer.wrap(schema.keyOf(row)), row);
            bytes[0] += row.length;
            return bytes[0] <= MAX_BYTES;
        });
        if (bytes[0] > MAX_BYTES && keys.count() > 1) {
            return false;
        }
        long[] keyIds = cache.keyIds(keys, Changes.bucketsOf(schema, keys), false);
        for (int i = 0; i < keyIds.length; i++) {
            KeyState state = stateOf(keyIds[i]);
            byte[] stored = rows.get(keys.wrap(i));
            state.stored = stored;
            state.existed = stored != null;
            state.unread = false;
            if (stored != null) {
                cache.change(() -> cache.rows.put(state.keyId, stored));
            }
        }
        return true;
    }

    /** When the merge refuses a sender's row, the batch starts again without that sender. */
    private void applyAll() {
        for (int next = 0; next < group.size(); next++) {
            if (next == 0) {
                reset();
            }
            PendingUpsert upsert = group.get(next);
            Stream.of(upsert.taken, upsert.changed, upsert.repeated).forEach(BitSet::clear);
            try {
                if (upsert.refusal == null) {
                    apply(upsert);
                }
            } catch (ClickHouseException error) {
                upsert.refusal = RefusedException.of(error);
                next = -1;
            }
        }
    }

    private void reset() {
        out.clear();
        rowCount = 0;
        partitions.clear();
        events.clear();
        states.values().forEach(KeyState::reset);
        System.arraycopy(firstOffsets, 0, offsets, 0, offsets.length);
    }

    private void apply(PendingUpsert upsert) throws ClickHouseException {
        Changes changes = upsert.changes;
        for (int row = upsert.undecided.nextSetBit(0); row >= 0; row = upsert.undecided.nextSetBit(row + 1)) {
            KeyState state = upsert.keys[row];
            if (state.unread || out.writerIndex() > MAX_BYTES / 2 || partitions.size() == MAX_PARTITIONS) {
                return;
            }
            upsert.taken.set(row);
            if (isRepeat(upsert, row)) {
                upsert.repeated.set(row);
                continue;
            }
            int rowsBefore = rowCount;
            if (upsert.events.length > 0) {
                events.add(upsert.events[row]);
                changes.writeEvent(row, head(Kind.EVENT, Change.INSERT, state.bucket(), offsets[state.bucket()]));
            }
            upsert.changed.set(row, apply(changes, row, state));
            if (rowCount > rowsBefore) {
                partitions.add(changes.partitions.wrap(row));
            }
        }
    }

    /** Returns whether the row changed anything. */
    private boolean apply(Changes changes, int row, KeyState state) throws ClickHouseException {
        Write write = changes.write;
        if (write.operation == Write.Operation.LOOKUP) {
            changes.found[row] = state.exists ? state.row : null;
            return false;
        }
        if (write.replaces() || (!state.exists && write.mayInsert())) {
            Change change = write.replaces() ? Change.UPDATE_AFTER : Change.INSERT;
            return log(state, change, write.create(changes.rows, row, cache.autoId(state.keyId)));
        }
        if (!state.exists || !write.readsStoredRow()) {
            return false;
        }
        byte[] before = requireNonNull(state.row);
        Write.Effect effect = write.change(before, changes.rows, row);
        if (effect == Write.Effect.UPDATED && schema.logsRowsBeforeUpdates) {
            log(state, Change.UPDATE_BEFORE, before);
        }
        return switch (effect) {
            case NONE -> false;
            case UPDATED -> log(state, Change.UPDATE_AFTER, write.result());
            case DELETED -> log(state, Change.DELETE, before);
        };
    }

    private boolean log(KeyState state, Change change, byte[] row) {
        state.exists = change != Change.DELETE;
        state.row = row;
        state.change = change;
        state.offset = offsets[state.bucket()]++;
        head(Kind.CHANGE, change, state.bucket(), state.offset).writeByte(0).writeBytes(row);
        return true;
    }

    /** Starts a row with {@link UpsertBackend#HEAD}, up to the event id. */
    @SuppressWarnings("EnumOrdinal") // The ordinals are the stored format.
    private ByteBuf head(Kind kind, Change change, int bucket, long offset) {
        rowCount++;
        return out.writeByte(kind.ordinal())
                .writeByte(change.ordinal())
                .writeShortLE(bucket)
                .writeLongLE(offset);
    }

    /** Updates the cache and the senders, once the commit is stored. */
    void publish() {
        group.forEach(upsert -> upsert.settle(row -> true));
        if (rowCount > 0) {
            cache.change(() -> {
                states.values().stream().filter(KeyState::isChanged).forEach(this::publish);
                cache.live.addAll(events);
                cache.recent.addAll(events);
                cache.revision.incrementAndGet();
                System.arraycopy(offsets, 0, cache.offsets, 0, offsets.length);
            });
        }
    }

    private void publish(KeyState state) {
        if (schema.idColumn != UpsertSchema.NO_COLUMN) {
            cache.idsUsed[state.bucket()] = Math.max(cache.idsUsed[state.bucket()], cache.rank(state.keyId) + 1);
        }
        cache.recent.add(state.keyId);
        var unused = state.exists ? cache.live.add(state.keyId) : cache.live.remove(state.keyId);
        if (state.exists && schema.writesReadRows()) {
            cache.rows.put(state.keyId, requireNonNull(state.row));
        } else if (state.existed) {
            cache.rows.remove(state.keyId);
        }
    }

    /** Notes a row that the recovery after this batch's failed commit has found in the table. */
    void found(int bucket, long offset) {
        if (offset < offsets[bucket] && offset >= firstOffsets[bucket]) {
            landed.add(offset * offsets.length + bucket);
        }
    }

    /** Whether the failed commit stored this row. If no row changed its key, it is harmless to apply it again. */
    boolean hasLanded(PendingUpsert upsert, int row) {
        KeyState state = upsert.keys[row];
        return state.isChanged()
                && !upsert.repeated.get(row)
                && landed.contains(state.offset * offsets.length + state.bucket());
    }
}
