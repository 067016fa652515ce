package io.hapax.store.state;

import io.hapax.dictionary.BucketEnd;
import io.hapax.dictionary.KeyDictionary;
import io.hapax.dictionary.KeyIds;
import io.hapax.rows.BinaryBuffer;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/**
 * A dictionary's keys between two ends, as Native blocks in the order of {@code hapax.dictionary}. A row holds a run of one
 * bucket's keys as their {@link io.hapax.dictionary.KeyRecords}, and the id of the last. Each block becomes a part.
 */
final class DictionaryBlocks {
    /** With these, ClickHouse takes the blocks as they come. */
    static final Map<String, String> SETTINGS =
            Map.of("min_insert_block_size_rows", "0", "min_insert_block_size_bytes", "0");

    /** The most that a run of several keys takes. What ClickHouse spends on a row is then little for each key. */
    private static final int RUN_BYTES = 16 << 10;

    private final KeyDictionary dictionary;
    private final long blockBytes;
    private final List<Run> runs = new ArrayList<>();

    /** The keys with ordinals in {@code [from, to)}. */
    private record Run(int bucket, int from, int to, int bytes) {}

    /** @param blockBytes about the most that a block takes in ClickHouse's memory */
    DictionaryBlocks(KeyDictionary dictionary, List<BucketEnd> from, List<BucketEnd> to, long blockBytes)
            throws IOException {
        this.dictionary = dictionary;
        this.blockBytes = blockBytes;
        for (int bucket = 0; bucket < to.size(); bucket++) {
            addRuns(bucket, from.get(bucket).count(), to.get(bucket).count());
        }
    }

    private void addRuns(int bucket, int from, int to) throws IOException {
        long bytes = dictionary.exportBytes(bucket, from, to);
        if (bytes > RUN_BYTES && to - from > 1) {
            int middle = (from + to) >>> 1;
            addRuns(bucket, from, middle);
            addRuns(bucket, middle, to);
        } else if (from < to) {
            runs.add(new Run(bucket, from, to, (int) bytes));
        }
    }

    static long id(int bucket, int ordinal, int buckets) {
        return KeyIds.id(KeyIds.of(bucket, ordinal), buckets, KeyIds.DEFAULT_RANGE_SIZE);
    }

    int rows() {
        return runs.size();
    }

    void writeTo(OutputStream out) throws IOException {
        for (int first = 0, end = 0; first < runs.size(); first = end) {
            for (long bytes = 0; bytes < blockBytes && end < runs.size(); end++) {
                bytes += runs.get(end).bytes;
            }
            writeBlock(runs.subList(first, end), out);
        }
    }

    private void writeBlock(List<Run> block, OutputStream out) throws IOException {
        var buffer = new BinaryBuffer();
        buffer.putVarint(2);
        buffer.putVarint(block.size());
        buffer.putString("id");
        buffer.putString("UInt64");
        block.forEach(run -> buffer.putNumber(id(run.bucket, run.to - 1, dictionary.buckets()), Long.BYTES));
        buffer.putString("key");
        buffer.putString("String");
        buffer.writeTo(out);
        for (Run run : block) {
            var length = new BinaryBuffer();
            length.putVarint(run.bytes);
            length.writeTo(out);
            dictionary.export(run.bucket, run.from, run.to, out);
        }
    }
}
