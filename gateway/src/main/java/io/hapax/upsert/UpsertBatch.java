package io.hapax.upsert;

import static java.util.Objects.requireNonNull;

import io.hapax.api.RefusedException;
import io.hapax.api.UnavailableException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.dictionary.KeyIdSet;
import io.hapax.dictionary.KeyIds;
import io.hapax.rows.Keys;
import io.hapax.rows.KeysBuilder;
import io.hapax.upsert.UpsertBackend.StoredRow;
import io.hapax.upsert.merge.Changes;
import io.hapax.upsert.merge.RowMerger;
import io.hapax.upsert.merge.UpsertSchema;
import io.netty.buffer.ByteBuf;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;

/**
 * One commit to a primary-key table: it finds its keys' current rows, and has its senders' rows merged into them in order.
 * A key's new row, its changes and their event ids share a partition, so they land together or not at all. The cache's rows
 * change only in {@link #publish}. No other commit to its buckets runs meanwhile. For one thread at a time.
 */
final class UpsertBatch {
    /** Bounds both the rows read for a commit and the commit itself. Further rows wait for the next commit. */
    private static final int MAX_BYTES = 32 << 20;

    /** ClickHouse's default limit for one insert. */
    private static final int MAX_PARTITIONS = 100;

    private final UpsertCache cache;
    private final UpsertSchema schema;
    private final List<PendingUpsert> group;
    private final KeyStates states;
    private final StorageRows out;
    private final Set<ByteBuffer> partitions = new HashSet<>();
    private final Set<Long> landed = new HashSet<>();
    private final KeyIdSet events;

    /** @param buffer receives the commit's rows */
    UpsertBatch(UpsertCache cache, List<PendingUpsert> group, ByteBuf buffer) {
        this.cache = cache;
        this.schema = cache.schema;
        this.group = group;
        states = new KeyStates(
                cache, group.stream().mapToInt(upsert -> upsert.rows.length).sum());
        out = new StorageRows(cache, buffer);
        events = cache.newSet();
    }

    /** Returns the number of rows to insert. */
    int write(UpsertBackend storage) throws IOException {
        var uncached = new KeysBuilder();
        for (PendingUpsert upsert : group) {
            resolve(upsert, uncached);
            if (upsert.events.length > 0 && cache.nextEventNumber < 0) {
                cache.nextEventNumber = storage.nextEventNumber();
            }
        }
        int count = uncached.count();
        while (count > 0 && !read(uncached.buildFirst(count), storage)) {
            count = (count + 1) / 2;
        }
        applyAll();
        for (KeyState state : states.all) {
            if (state.isChanged()) {
                out.addRow(state);
            }
        }
        if (schema.idColumn != UpsertSchema.NO_COLUMN) {
            cache.change(this::markIdsUsed);
        }
        return out.count();
    }

    /** A replica may show the rows even if the commit fails. */
    private void markIdsUsed() {
        for (KeyState state : states.all) {
            if (state.isChanged()) {
                cache.idsUsed[state.bucket()] = Math.max(cache.idsUsed[state.bucket()], cache.rank(state.keyId) + 1);
            }
        }
    }

    /** Finds the upsert's keys and their cached rows, and collects the keys whose rows must be read from ClickHouse. */
    private void resolve(PendingUpsert upsert, KeysBuilder uncached) throws UnavailableException {
        Changes changes = upsert.changes;
        upsert.events = cache.eventIds(changes.events);
        long[] keyIds = cache.keyIds(upsert.keys, upsert.buckets, changes.write.mayAddKeys());
        var needed = new long[keyIds.length];
        Arrays.fill(needed, KeyIds.NONE);
        for (int i = upsert.undecided.nextSetBit(0); i >= 0; i = upsert.undecided.nextSetBit(i + 1)) {
            KeyState state = states.of(keyIds[i]);
            upsert.states[i] = state;
            boolean reads =
                    (state.existed && changes.readsStoredRow(upsert.rows[i])) || cache.versioned.contains(state.keyId);
            if (reads && state.stored == null && !state.unread && !isRepeat(upsert, i)) {
                state.unread = true;
                needed[i] = state.keyId;
            }
        }
        byte[][] cached = cache.rows.get(needed);
        for (int i = 0; i < needed.length; i++) {
            if (cached[i] != null) {
                KeyState state = upsert.states[i];
                state.stored = cache.rowIn(state.keyId, cached[i]);
                state.storedVersion = cache.versionIn(cached[i], state.stored);
                state.unread = false;
            } else if (needed[i] != KeyIds.NONE) {
                uncached.add(upsert.keys.bytes(), upsert.keys.start(i), upsert.keys.end(i));
            }
        }
    }

    private boolean isRepeat(PendingUpsert upsert, int i) {
        return upsert.events.length > 0 && (cache.live.contains(upsert.events[i]) || events.contains(upsert.events[i]));
    }

    /** Returns false if the rows are too large to hold together. */
    private boolean read(Keys keys, UpsertBackend storage) throws IOException {
        var rows = new HashMap<ByteBuffer, StoredRow>();
        long[] bytes = {0};
        storage.readRows(keys, found -> {
            rows.put(ByteBuffer.wrap(schema.keyOf(found.row())), found);
            bytes[0] += found.row().length;
            return bytes[0] <= MAX_BYTES;
        });
        if (bytes[0] > MAX_BYTES && keys.count() > 1) {
            return false;
        }
        long[] keyIds = cache.keyIds(keys, Changes.bucketsOf(schema, keys), false);
        for (int i = 0; i < keyIds.length; i++) {
            KeyState state = states.of(keyIds[i]);
            StoredRow found = rows.get(keys.wrap(i));
            state.existed = found != null && found.exists();
            state.unread = false;
            if (found != null) {
                state.stored = found.row();
                state.storedVersion = found.version();
                cache.change(() -> cache.putRow(state.keyId, found.row(), found.version()));
            }
        }
        return true;
    }

    /** When the merge refuses a sender's row, the batch starts again without that sender. */
    private void applyAll() {
        for (int next = 0; next < group.size(); next++) {
            if (next == 0) {
                out.clear();
                partitions.clear();
                events.clear();
                states.all.forEach(KeyState::reset);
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

    private void apply(PendingUpsert upsert) throws ClickHouseException {
        Changes changes = upsert.changes;
        var merger = new RowMerger<>(changes, out);
        for (int i = upsert.undecided.nextSetBit(0); i >= 0; i = upsert.undecided.nextSetBit(i + 1)) {
            KeyState state = upsert.states[i];
            int row = upsert.rows[i];
            if (state.unread
                    || out.sizeBytes() + merger.unloggedBytes() > MAX_BYTES / 2
                    || partitions.size() == MAX_PARTITIONS) {
                break;
            }
            if (!state.existed
                    && state.keyId != KeyIds.NONE
                    && !cache.reservation.covers(state.bucket(), cache.rank(state.keyId))) {
                upsert.needsIds = true;
                break;
            }
            upsert.taken.set(i);
            if (isRepeat(upsert, i)) {
                upsert.repeated.set(i);
                continue;
            }
            if (upsert.events.length > 0) {
                events.add(upsert.events[i]);
                merger.writeKeyAlone(
                        row, out.startEvent(state.bucket(), cache.nextEventNumber++, changes.events.get(row)));
            }
            boolean changed = merger.apply(row, state);
            upsert.changed.set(i, changed);
            if (changes.partitions.count() > 0 && (changed || state.isChanged() || upsert.events.length > 0)) {
                partitions.add(changes.partitions.wrap(row));
            }
        }
        merger.finish();
    }

    /** Updates the cache and the senders, once the commit is stored. */
    void publish() {
        group.forEach(upsert -> upsert.settle(i -> true));
        if (out.count() > 0) {
            cache.rows.touch(states.all.stream()
                    .filter(state -> state.stored != null)
                    .mapToLong(state -> state.keyId)
                    .toArray());
            cache.change(() -> {
                for (KeyState state : states.all) {
                    if (state.isChanged()) {
                        publish(state);
                    }
                }
                if (!events.isEmpty()) {
                    cache.live.addAll(events);
                    cache.recent.addAll(events);
                }
                cache.revision.incrementAndGet();
                Arrays.setAll(cache.offsets, bucket -> Math.max(cache.offsets[bucket], out.offsets[bucket]));
            });
        }
    }

    private void publish(KeyState state) {
        cache.recent.add(state.keyId);
        var unused = state.exists ? cache.live.add(state.keyId) : cache.live.remove(state.keyId);
        byte[] row = requireNonNull(state.row);
        if (state.version.length > 0 || (state.exists && schema.writesReadRows())) {
            cache.putRow(state.keyId, state.exists ? row : schema.tombstoneOf(row), state.version);
        } else if (state.existed) {
            cache.rows.remove(state.keyId);
        }
    }

    /** Notes a row that the recovery after this batch's failed commit has found in the table. */
    void found(int bucket, long offset) {
        if (offset < out.offsets[bucket] && offset >= out.firstOffsets[bucket]) {
            landed.add(offset * schema.buckets + bucket);
        }
    }

    /** Whether the failed commit stored this row. If no row changed its key, it is harmless to apply it again. */
    boolean hasLanded(PendingUpsert upsert, int i) {
        KeyState state = upsert.states[i];
        return state.isChanged()
                && !upsert.repeated.get(i)
                && landed.contains(state.offset * schema.buckets + state.bucket());
    }
}
