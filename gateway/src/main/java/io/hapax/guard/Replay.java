package io.hapax.guard;

import static java.util.Objects.requireNonNull;

import io.hapax.dictionary.SlotSet;
import io.hapax.dictionary.Slots;
import io.hapax.guard.Storage.Entry;
import io.hapax.merge.Declaration;
import io.hapax.rows.Keys;
import io.hapax.types.Column;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Makes a primary-key table's mirror agree with a look. It reads nothing if the gateway's own commits explain the parts,
 * and the entries past the covered offsets if no row has gone. Otherwise it asks for an empty ledger and reads them all,
 * which is also what frees the keys of a dropped partition. Used once, by the keeper, with commits paused.
 */
final class Replay {
    private static final int CHUNK_KEYS = 8192;

    private final Mirror mirror;
    private final Ledger ledger;
    private final Look look;
    private final Storage storage;
    private final CatchUp.Progress progress;
    private final @Nullable Draft inDoubt;
    private final SlotSet seen;
    private final List<Entry> chunk = new ArrayList<>();

    /** The number of keys in each bucket's shard, once the chunk is in. Kept only for tables with ids. */
    private final long[] counts;

    private boolean rebuilding;
    private long entriesRead;

    Replay(Mirror mirror, Look look, Storage storage, CatchUp.Progress progress, @Nullable Draft inDoubt) {
        this.mirror = mirror;
        this.ledger = mirror.ledger;
        this.look = look;
        this.storage = storage;
        this.progress = progress;
        this.inDoubt = inDoubt;
        seen = ledger.newSet();
        counts = new long[mirror.rules.buckets];
    }

    /** @param undisturbed whether the server has run since the last look, and every commit since then was published */
    void run(boolean undisturbed, Tally tally) throws IOException {
        checkColumns();
        Coverage before = ledger.coverage;
        if (ledger.incomplete || (before != null && !stillHolds(before))) {
            throw outdated();
        }
        if (before == null) {
            rebuilding = true;
            read(Collections.nCopies(counts.length, 0L), RowRange.ANY_BLOCK);
            tally.rebuilds.increment();
        } else if (!undisturbed
                || !look.parts().areGrownFrom(before.parts(), mirror.recentParts, mirror.recentPartitions.size())) {
            read(
                    before.marks().stream().map(Coverage.Mark::offset).toList(),
                    before.parts().lastBlock());
            tally.catchUps.increment();
        }
        mirror.cover(look);
    }

    /** Block numbers can come round again after a restart, so then only an equal hash vouches for a part. */
    private boolean stillHolds(Coverage before) {
        return before.isOf(look.definition())
                && (look.clock().restartedSince(before.clock())
                        ? new HashSet<>(look.parts().all())
                                .containsAll(before.parts().all())
                        : look.parts().outlive(before.parts()));
    }

    private void checkColumns() throws StoppedException {
        for (Declaration.Field declared : mirror.rules.declaration.columns()) {
            if (!look.definition()
                    .schema()
                    .column(declared.name())
                    .map(Column::type)
                    .equals(Optional.of(declared.type()))) {
                throw new StoppedException("Column '%s' of the table's storage is no longer a %s; change it back"
                        .formatted(declared.name(), declared.type()));
            }
        }
    }

    private OutdatedLedgerException outdated() {
        mirror.change(() -> mirror.trusted = false);
        ledger.incomplete = true;
        return new OutdatedLedgerException();
    }

    private void read(List<Long> fromOffsets, long afterBlock) throws IOException {
        mirror.change(() -> mirror.trusted = false);
        mirror.rows.clear();
        // The rest of a read can be made up for, but half a dictionary is no place to begin a new one.
        ledger.incomplete = rebuilding;
        for (int bucket = 0; bucket < counts.length; bucket++) {
            counts[bucket] = mirror.keyCount(bucket);
        }
        if (look.parts().lastBlock() > Math.max(afterBlock, 0)) {
            storage.readEntries(fromOffsets, afterBlock, entry -> {
                add(entry);
                return true;
            });
        }
        for (int bucket = 0; bucket < counts.length; bucket++) {
            padUpTo(bucket, mirror.idsUsed[bucket]);
        }
        flush();
        if (seen.and(ledger.recent).size() < ledger.recent.size()) {
            throw outdated();
        }
        ledger.revision.incrementAndGet();
    }

    private void add(Entry entry) throws IOException {
        if (entry.bucket() >= counts.length) {
            throw new StoppedException("The table's storage holds rows that the gateway did not write");
        }
        if (entry.id() > 0) {
            long rank = Slots.ordinal(Slots.fromId(entry.id(), counts.length, mirror.rules.idRangeSize));
            padUpTo(entry.bucket(), rank);
            counts[entry.bucket()] = Math.max(counts[entry.bucket()], rank + 1 - mirror.idsBefore[entry.bucket()]);
            mirror.idsUsed[entry.bucket()] = Math.max(mirror.idsUsed[entry.bucket()], rank + 1);
        }
        enqueue(entry);
    }

    /** Fills the slots whose ids no stored key has, so that the next key gets the id of that rank. */
    private void padUpTo(int bucket, long rank) throws IOException {
        if (rebuilding && counts[bucket] == 0) {
            mirror.idsBefore[bucket] = rank;
        }
        while (mirror.idsBefore[bucket] + counts[bucket] < rank) {
            byte[] filler = mirror.rules.nonKey((int) counts[bucket]++);
            enqueue(new Entry(Storage.Kind.ROW, Storage.Change.DELETE, bucket, -1, 0, filler));
        }
    }

    private void enqueue(Entry entry) throws IOException {
        chunk.add(entry);
        if (chunk.size() == CHUNK_KEYS) {
            flush();
            progress.advanced(entriesRead, Math.max(entriesRead, look.parts().rows()));
        }
    }

    private void flush() throws IOException {
        Map<Boolean, List<Entry>> isEvent =
                chunk.stream().collect(Collectors.partitioningBy(entry -> entry.kind() == Storage.Kind.EVENT));
        List<Entry> rows = requireNonNull(isEvent.get(false));
        long[] slots =
                mirror.slots(keysOf(rows), rows.stream().mapToInt(Entry::bucket).toArray(), true);
        for (int i = 0; i < slots.length; i++) {
            restore(rows.get(i), slots[i]);
        }
        for (long slot : mirror.eventSlots(keysOf(requireNonNull(isEvent.get(true))))) {
            seen.add(slot);
            ledger.live.add(slot);
        }
        entriesRead += chunk.size();
        chunk.clear();
    }

    private void restore(Entry row, long slot) throws IOException {
        if (row.id() > 0 && row.id() != mirror.id(slot)) {
            throw rebuilding
                    ? new StoppedException("The table's storage gives the id " + row.id() + " to two keys")
                    : outdated();
        }
        seen.add(slot);
        var unused = row.change() == Storage.Change.DELETE ? ledger.live.remove(slot) : ledger.live.add(slot);
        mirror.offsets[row.bucket()] = Math.max(mirror.offsets[row.bucket()], row.offset() + 1);
        if (inDoubt != null) {
            inDoubt.found(row.bucket(), row.offset());
        }
    }

    private static Keys keysOf(List<Entry> entries) {
        return Keys.of(entries.stream().map(Entry::key).toArray(byte[][]::new));
    }
}
