package io.hapax.store.state;

import io.hapax.dictionary.BucketEnd;
import io.hapax.dictionary.KeyDictionary;
import io.hapax.dictionary.KeyIds;
import io.hapax.rows.BinaryBuffer;
import java.io.IOException;
import java.io.OutputStream;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * A dictionary's keys between two ends, with their ids, as Native blocks in the order of {@code hapax.dictionary}. Each
 * block becomes a part, since joining small blocks would cost ClickHouse half as much again.
 *
 * @param blockBytes about the most that a block takes in ClickHouse's memory
 */
record DictionaryBlocks(KeyDictionary dictionary, List<BucketEnd> from, List<BucketEnd> to, long blockBytes) {
    /** With these, ClickHouse takes the blocks as they come. */
    static final Map<String, String> SETTINGS =
            Map.of("min_insert_block_size_rows", "0", "min_insert_block_size_bytes", "0");

    /** The table's other columns, and the key's offset. */
    private static final long BYTES_BESIDE_KEY = 42;

    private static final int BUFFER_BYTES = 64 << 10;

    static long id(int bucket, int ordinal, int buckets) {
        return KeyIds.id(KeyIds.of(bucket, ordinal), buckets, KeyIds.DEFAULT_RANGE_SIZE);
    }

    void writeTo(OutputStream out) throws IOException {
        long blocks = (bytesOf(to) - bytesOf(from)) / blockBytes + 1;
        for (long block = 0; block < blocks; block++) {
            writeBlock(ordinalsAfter(block, blocks), ordinalsAfter(block + 1, blocks), out);
        }
    }

    private static long bytesOf(List<BucketEnd> ends) {
        return ends.stream()
                .mapToLong(end -> end.bytes() + BYTES_BESIDE_KEY * end.count())
                .sum();
    }

    /** Each block takes an equal share of every bucket. */
    private int[] ordinalsAfter(long done, long blocks) {
        return IntStream.range(0, to.size())
                .map(bucket -> {
                    int first = from.get(bucket).count();
                    return (int) (first + (to.get(bucket).count() - first) * done / blocks);
                })
                .toArray();
    }

    private void writeBlock(int[] first, int[] end, OutputStream out) throws IOException {
        var buffer = new BinaryBuffer();
        buffer.putVarint(2);
        buffer.putVarint(IntStream.range(0, end.length)
                .map(bucket -> end[bucket] - first[bucket])
                .sum());
        buffer.putString("id");
        buffer.putString("UInt64");
        for (int bucket = 0; bucket < end.length; bucket++) {
            for (int ordinal = first[bucket]; ordinal < end[bucket]; ordinal++) {
                buffer.putNumber(id(bucket, ordinal, end.length), Long.BYTES);
                if (buffer.sizeBytes() >= BUFFER_BYTES) {
                    buffer.writeTo(out);
                    buffer = new BinaryBuffer();
                }
            }
        }
        buffer.putString("key");
        buffer.putString("String");
        buffer.writeTo(out);
        for (int bucket = 0; bucket < end.length; bucket++) {
            dictionary.export(bucket, first[bucket], end[bucket], out);
        }
    }
}
