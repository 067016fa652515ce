package io.hapax.protocol;

import com.fasterxml.jackson.annotation.JsonProperty;
import io.hapax.dictionary.BucketEnd;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Which rows of {@code hapax.dictionary} make up a dictionary. An id given out after the last checkpoint may go to another
 * key after a crash, so a row counts only if it has the writer that its range names here. It is stored as JSON.
 */
public record DictionaryManifest(@JsonProperty("stretches") List<Range> ranges) {
    public static final DictionaryManifest NONE = new DictionaryManifest(List.of());

    /**
     * One writer's keys, from where the range before it ends up to these extents, one for each bucket.
     *
     * @param runs how many rows hold them. Up to release 0.2.0 each key had a row, and such ranges come first and have 0.
     */
    public record Range(long writer, List<BucketEnd> ends, long runs) {}

    List<BucketEnd> ends(int buckets) {
        return ranges.isEmpty()
                ? Collections.nCopies(buckets, BucketEnd.EMPTY)
                : ranges.get(ranges.size() - 1).ends();
    }

    long keyCount() {
        return ends(0).stream().mapToLong(BucketEnd::count).sum();
    }

    /** How many of the bucket's first keys have a row each. */
    public int singleKeys(int bucket) {
        return ranges.stream()
                .filter(range -> range.runs() == 0)
                .mapToInt(range -> range.ends().get(bucket).count())
                .max()
                .orElse(0);
    }

    long rowCount() {
        return IntStream.range(0, ends(0).size()).mapToLong(this::singleKeys).sum()
                + ranges.stream().mapToLong(Range::runs).sum();
    }

    /** @param runs how many rows the writer has added */
    DictionaryManifest extendedBy(long writer, List<BucketEnd> ends, long runs) {
        long earlier = ranges.stream()
                .filter(range -> range.writer() == writer)
                .mapToLong(Range::runs)
                .sum();
        var extended = new ArrayList<>(ranges);
        extended.removeIf(range -> range.writer() == writer);
        extended.add(new Range(writer, ends, earlier + runs));
        return new DictionaryManifest(List.copyOf(extended));
    }
}
