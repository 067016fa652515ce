package io.hapax.protocol;

import com.fasterxml.jackson.annotation.JsonProperty;
import io.hapax.dictionary.BucketEnd;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/**
 * Which rows of {@code hapax.dictionary} make up a dictionary. An id given out after the last checkpoint may go to another
 * key after a crash, so a row counts only if it has the writer that its range names here. It is stored as JSON.
 */
public record DictionaryManifest(@JsonProperty("stretches") List<Range> ranges) {
    public static final DictionaryManifest NONE = new DictionaryManifest(List.of());

    /** One writer's keys, from where the range before it ends up to these extents, one for each bucket. */
    public record Range(long writer, List<BucketEnd> ends) {}

    List<BucketEnd> ends(int buckets) {
        return ranges.isEmpty()
                ? Collections.nCopies(buckets, BucketEnd.EMPTY)
                : ranges.get(ranges.size() - 1).ends();
    }

    long keyCount() {
        return ends(0).stream().mapToLong(BucketEnd::count).sum();
    }

    DictionaryManifest extendedBy(long writer, List<BucketEnd> ends) {
        var extended = new ArrayList<>(ranges);
        extended.removeIf(range -> range.writer() == writer);
        extended.add(new Range(writer, ends));
        return new DictionaryManifest(List.copyOf(extended));
    }
}
