package io.hapax.store.state;

import io.hapax.dictionary.KeyIds;
import io.hapax.dictionary.KeyRecords;
import io.hapax.protocol.CheckpointStore.KeySink;
import io.hapax.rows.Keys;
import io.hapax.rows.KeysBuilder;
import io.hapax.store.server.BinaryRows;
import io.hapax.types.BinaryValues;
import io.hapax.types.ColumnType;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;

/** Reads one bucket's keys from its rows of {@code hapax.dictionary}, in order and up to the first gap. For one answer. */
final class DictionaryRows {
    private static final BinaryRows.RowEnd ID_AND_KEY =
            BinaryRows.endOf(List.of(ColumnType.parse("UInt64"), ColumnType.parse("String")));
    private static final int CHUNK_BYTES = 512 << 10;

    private final int buckets;
    private final int singleKeys;
    private final KeySink sink;
    private KeysBuilder chunk = new KeysBuilder();
    private int next;

    /**
     * @param singleKeys how many of the bucket's first keys have a row each, in place of a run
     * @param from the ordinal of the first key that the sink gets
     */
    DictionaryRows(int buckets, int singleKeys, int from, KeySink sink) {
        this.buckets = buckets;
        this.singleKeys = singleKeys;
        this.next = from;
        this.sink = sink;
    }

    /** @param rows {@code id} and {@code key} in RowBinary */
    void read(InputStream rows) throws IOException {
        BinaryRows.split(rows, ID_AND_KEY, this::add);
        flush();
    }

    private boolean add(byte[] row, int from, int to) throws IOException {
        long id = ByteBuffer.wrap(row).order(ByteOrder.LITTLE_ENDIAN).getLong(from);
        int last = KeyIds.ordinal(KeyIds.fromId(id, buckets, KeyIds.DEFAULT_RANGE_SIZE));
        int content = BinaryValues.varintEnd(row, from + Long.BYTES);
        if (last < singleKeys) {
            if (last != next) {
                return false;
            }
            chunk.add(row, content, to);
        } else {
            Keys run = KeyRecords.read(row, content, to);
            int first = last + 1 - run.count();
            if (first > next || last < next) {
                return false;
            }
            for (int key = next - first; key < run.count(); key++) {
                chunk.add(run.bytes(), run.start(key), run.end(key));
            }
        }
        next = last + 1;
        if (chunk.sizeBytes() >= CHUNK_BYTES) {
            flush();
        }
        return true;
    }

    private void flush() throws IOException {
        if (chunk.count() > 0) {
            sink.accept(chunk.build());
            chunk = new KeysBuilder();
        }
    }
}
