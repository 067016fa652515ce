package io.hapax.upsert;

import static java.util.Objects.requireNonNull;

import io.hapax.rows.BinaryBuffer;
import io.hapax.upsert.UpsertBackend.Kind;
import io.hapax.upsert.merge.Change;
import io.hapax.upsert.merge.KeyRow;
import io.hapax.upsert.merge.RowMerger;
import io.netty.buffer.ByteBuf;

/** Encodes the rows of one commit for the storage table, and gives each change its offset. For one thread. */
final class StorageRows implements RowMerger.Log<KeyState> {
    /** The offset of each bucket's first change in this commit. */
    final long[] firstOffsets;

    /** The offset of each bucket's next change. */
    final long[] offsets;

    private final UpsertCache cache;
    private final ByteBuf out;
    private int count;

    StorageRows(UpsertCache cache, ByteBuf out) {
        this.cache = cache;
        this.out = out;
        firstOffsets = cache.read(cache.offsets::clone);
        offsets = firstOffsets.clone();
    }

    void clear() {
        out.clear();
        count = 0;
        System.arraycopy(firstOffsets, 0, offsets, 0, offsets.length);
    }

    int count() {
        return count;
    }

    int sizeBytes() {
        return out.writerIndex();
    }

    @Override
    public void append(KeyState key, Change change, byte[] row) {
        key.change = change;
        key.offset = offsets[key.bucket()]++;
        // An erasure spares the change that tells followers of it, and knows that change by its version.
        byte[] version = change == Change.DELETE ? key.version : KeyRow.NO_VERSION;
        start(Kind.CHANGE, change, key.bucket(), key.offset, key.offset, version)
                .writeBytes(row);
    }

    /** A later row of a key replaces an earlier one only with a higher offset, so the changelog may have to skip one. */
    @Override
    public void markAbsent(KeyState key) {
        key.change = Change.DELETE;
        key.offset = key.isChanged() ? key.offset : offsets[key.bucket()]++;
    }

    @Override
    public long autoId(KeyState key) {
        return cache.autoId(key.keyId);
    }

    /** Returns the buffer, to which the caller adds the table's columns. */
    ByteBuf startEvent(int bucket, long number, byte[] eventId) {
        return start(
                Kind.EVENT, Change.INSERT, bucket, offsets[bucket], UpsertBackend.EVENTS_POSITION + number, eventId);
    }

    /** Adds the key's new row, or its tombstone. */
    void addRow(KeyState key) {
        byte[] row = requireNonNull(key.row);
        start(Kind.ROW, key.change, key.bucket(), key.offset, UpsertBackend.ROWS_POSITION, key.version)
                .writeBytes(key.exists ? row : cache.schema.tombstoneOf(row));
    }

    /** Writes the columns of {@link UpsertBackend#HEAD}. */
    @SuppressWarnings("EnumOrdinal") // The ordinals are the stored format.
    private ByteBuf start(Kind kind, Change change, int bucket, long offset, long position, byte[] event) {
        count++;
        out.writeIntLE(kind.ordinal() | change.ordinal() << 8 | bucket << 16)
                .writeLongLE(offset)
                .writeLongLE(position);
        if (event.length == 0) {
            return out.writeByte(0);
        }
        var text = new BinaryBuffer();
        text.putString(event, 0, event.length);
        return out.writeBytes(text.toByteArray());
    }
}
