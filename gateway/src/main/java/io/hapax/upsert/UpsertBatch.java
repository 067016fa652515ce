package io.hapax.upsert;

import static java.util.Objects.requireNonNull;

import io.hapax.api.RefusedException;
import io.hapax.api.UnavailableException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.dictionary.KeyIdSet;
import io.hapax.dictionary.KeyIds;
import io.hapax.rows.Keys;
import io.hapax.upsert.UpsertBackend.Change;
import io.hapax.upsert.UpsertBackend.Kind;
import io.hapax.upsert.merge.Changes;
import io.hapax.upsert.merge.UpsertSchema;
import io.hapax.upsert.merge.Write;
import io.netty.buffer.ByteBuf;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * One commit to a primary-key table: its senders' rows, applied one by one to what the table holds. A key's new state, its
 * changes and their event ids share a partition, so they land together or not at all. Nothing reaches the mirror before
 * {@link #publish}. One thread at a time.
 */
final class UpsertBatch {
    /** Bounds both the rows read for a commit and the commit itself. Rows past it wait for the next. */
    private static final int MAX_BYTES = 32 << 20;

    /** ClickHouse's default limit for one insert. */
    private static final int MAX_PARTITIONS = 100;

    private final UpsertCache mirror;
    private final List<PendingUpsert> group;
    private final IdentityHashMap<PendingUpsert, RequestSlice> shares = new IdentityHashMap<>();
    private final List<RequestSlice> inOrder = new ArrayList<>();
    private final List<KeyState> states = new ArrayList<>();
    private final Map<Long, KeyState> bySlot;
    private final Set<ByteBuffer> partitions = new HashSet<>();
    private final Set<Long> landed = new HashSet<>();
    private final ByteBuf out;
    private KeyIdSet events;
    private final long[] firstOffsets;
    private long[] offsets;
    private int rowCount;

    /** @param out where the commit's rows go */
    UpsertBatch(UpsertCache mirror, List<PendingUpsert> group, ByteBuf out) {
        this.mirror = mirror;
        this.group = group;
        this.out = out.clear();
        bySlot = new HashMap<>(group.stream()
                                .mapToInt(upsert -> upsert.undecided.cardinality())
                                .sum()
                        * 4
                        / 3
                + 1);
        events = mirror.newSet();
        firstOffsets = mirror.offsets.clone();
        offsets = firstOffsets.clone();
    }

    /** Returns the number of rows to insert. */
    int write(UpsertBackend storage) throws IOException {
        var missing = new ArrayList<byte[]>();
        for (PendingUpsert upsert : group) {
            add(upsert, missing);
        }
        List<byte[]> keys = missing;
        while (!keys.isEmpty() && !read(keys, storage)) {
            keys = keys.subList(0, (keys.size() + 1) / 2);
        }
        while (!applyAll()) {
            out.clear();
            rowCount = 0;
            partitions.clear();
            events = mirror.newSet();
            offsets = firstOffsets.clone();
        }
        for (KeyState state : states) {
            if (state.isChanged()) {
                byte[] row = requireNonNull(state.row);
                head(Kind.ROW, state.change, state.bucket(), state.offset)
                        .writeByte(0)
                        .writeBytes(state.exists ? row : mirror.rules.tombstoneOf(row));
            }
        }
        return rowCount;
    }

    /** Finds the upsert's keys, and adds to the list those whose rows must be read. */
    private void add(PendingUpsert upsert, List<byte[]> missing) throws UnavailableException {
        Changes changes = upsert.changes;
        var share = new RequestSlice(changes, (BitSet) upsert.undecided.clone(), mirror.eventSlots(changes.events));
        shares.put(upsert, share);
        inOrder.add(share);
        long[] slots = mirror.slots(changes.keys(), changes.buckets, changes.write.mayInsert());
        boolean reads = changes.write.readsStoredRow();
        var needed = new long[slots.length];
        Arrays.fill(needed, KeyIds.NONE);
        for (int row = share.rows.nextSetBit(0); row >= 0; row = share.rows.nextSetBit(row + 1)) {
            KeyState state = stateOf(slots[row]);
            share.states[row] = state;
            if (reads && state.existed && state.stored == null && !state.wanted && !isFolded(share, row)) {
                state.wanted = true;
                needed[row] = state.slot;
            }
        }
        byte[][] cached = mirror.rows.get(needed);
        for (int row = 0; row < needed.length; row++) {
            if (cached[row] != null) {
                share.states[row].stored = cached[row];
                share.states[row].wanted = false;
            } else if (needed[row] != KeyIds.NONE) {
                missing.add(changes.keys().get(row));
            }
        }
    }

    private KeyState stateOf(long slot) {
        KeyState state = bySlot.get(slot * RowCache.SPREAD);
        if (state == null) {
            state = new KeyState(slot, mirror.live.contains(slot));
            bySlot.put(slot * RowCache.SPREAD, state);
            states.add(state);
        }
        return state;
    }

    private boolean isFolded(RequestSlice share, int row) {
        return share.events.length > 0
                && (mirror.live.contains(share.events[row]) || events.contains(share.events[row]));
    }

    /** Returns false if the rows are too large to hold together. */
    private boolean read(List<byte[]> wanted, UpsertBackend storage) throws IOException {
        Keys keys = Keys.of(wanted.toArray(byte[][]::new));
        var rows = new HashMap<ByteBuffer, byte[]>();
        long[] bytes = {0};
        storage.readRows(keys, row -> {
            rows.put(ByteBuffer.wrap(mirror.rules.keyOf(row)), row);
            bytes[0] += row.length;
            return bytes[0] <= MAX_BYTES;
        });
        if (bytes[0] > MAX_BYTES && wanted.size() > 1) {
            return false;
        }
        long[] slots = mirror.slots(keys, Changes.bucketsOf(mirror.rules, keys), false);
        for (int i = 0; i < slots.length; i++) {
            KeyState state = stateOf(slots[i]);
            byte[] stored = rows.get(ByteBuffer.wrap(wanted.get(i)));
            state.stored = stored;
            state.existed = stored != null;
            state.wanted = false;
            if (stored != null) {
                mirror.change(() -> mirror.rows.put(state.slot, stored));
            }
        }
        return true;
    }

    /** Returns false if a sender's row was refused, so that all must be done again without that sender. */
    private boolean applyAll() {
        states.forEach(KeyState::reset);
        for (RequestSlice share : inOrder) {
            share.reset();
            try {
                if (share.refusal == null) {
                    apply(share);
                }
            } catch (ClickHouseException error) {
                share.refusal = RefusedException.of(error);
                return false;
            }
        }
        return true;
    }

    private void apply(RequestSlice share) throws ClickHouseException {
        Changes changes = share.changes;
        for (int row = share.rows.nextSetBit(0); row >= 0; row = share.rows.nextSetBit(row + 1)) {
            KeyState state = share.states[row];
            if (state.wanted || out.writerIndex() > MAX_BYTES / 2 || partitions.size() == MAX_PARTITIONS) {
                return;
            }
            share.taken.set(row);
            if (isFolded(share, row)) {
                share.repeated.set(row);
                continue;
            }
            int rowsBefore = rowCount;
            if (share.events.length > 0) {
                events.add(share.events[row]);
                int bucket = changes.buckets[row];
                changes.writeEvent(row, head(Kind.EVENT, Change.INSERT, bucket, offsets[bucket]));
                changes.write.writeKeyAlone(changes.rows, row, out);
            }
            share.changed.set(row, apply(changes, row, state));
            if (rowCount > rowsBefore) {
                partitions.add(changes.partition(row));
            }
        }
    }

    /** Returns whether the row changed anything. */
    private boolean apply(Changes changes, int row, KeyState state) throws ClickHouseException {
        Write write = changes.write;
        if (write.operation() == Write.Operation.LOOKUP) {
            changes.found[row] = state.exists ? state.row : null;
            return false;
        }
        if (write.replaces() || (!state.exists && write.mayInsert())) {
            Change change = write.replaces() ? Change.UPDATE_AFTER : Change.INSERT;
            return log(state, change, write.create(changes.rows, row, mirror.id(state.slot)));
        }
        if (!state.exists || !write.readsStoredRow()) {
            return false;
        }
        byte[] before = requireNonNull(state.row);
        Write.Effect effect = write.change(before, changes.rows, row);
        if (effect == Write.Effect.UPDATED && mirror.rules.logsRowsBeforeUpdates()) {
            log(state, Change.UPDATE_BEFORE, before);
        }
        return switch (effect) {
            case NONE -> false;
            case UPDATED -> log(state, Change.UPDATE_AFTER, write.result());
            case DELETED -> log(state, Change.DELETE, before);
        };
    }

    private boolean log(KeyState state, Change change, byte[] row) {
        state.changeTo(row, change, offsets[state.bucket()]++);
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

    /** To be called once the commit is stored. */
    void publish() {
        if (rowCount == 0) {
            return;
        }
        KeyIdSet written = events;
        KeyIdSet deleted = mirror.newSet();
        mirror.change(() -> {
            for (KeyState state : states) {
                if (state.isChanged()) {
                    written.add(state.slot);
                    publish(state, deleted);
                }
            }
            mirror.live.addAll(written);
            mirror.recent.addAll(written);
            mirror.revision.incrementAndGet();
            mirror.live.removeAll(deleted);
            System.arraycopy(offsets, 0, mirror.offsets, 0, offsets.length);
        });
    }

    private void publish(KeyState state, KeyIdSet deleted) {
        int bucket = state.bucket();
        if (mirror.rules.idColumn != UpsertSchema.NO_COLUMN) {
            mirror.idsUsed[bucket] = Math.max(mirror.idsUsed[bucket], mirror.rank(state.slot) + 1);
        }
        if (!state.exists) {
            deleted.add(state.slot);
        }
        if (state.exists && mirror.rules.writesReadRows()) {
            mirror.rows.put(state.slot, requireNonNull(state.row));
        } else if (state.existed) {
            mirror.rows.remove(state.slot);
        }
    }

    /** Tells of a key's state that the table holds, after a commit that went wrong. */
    void found(int bucket, long offset) {
        if (offset < offsets[bucket] && offset >= firstOffsets[bucket]) {
            landed.add(offset * offsets.length + bucket);
        }
    }

    /** Decides the upsert's rows, but for those that a later commit must take. */
    void settle(PendingUpsert upsert, boolean stored) {

        RequestSlice share = requireNonNull(shares.get(upsert));
        upsert.refusal = stored ? share.refusal : null;
        share.taken.stream().forEach(row -> {
            KeyState state = share.states[row];
            // Doing a row again is harmless if it changed nothing, and so did all other rows of its key.
            if (stored
                    || (state.isChanged()
                            && !share.repeated.get(row)
                            && landed.contains(state.offset * offsets.length + state.bucket()))) {
                upsert.undecided.clear(row);
                upsert.written += share.changed.get(row) ? 1 : 0;
                upsert.unchanged += share.changed.get(row) ? 0 : 1;
            }
        });
    }
}
