package io.hapax.protocol;

import io.hapax.api.Doubt;
import io.hapax.dictionary.KeyIdSet;
import io.hapax.parts.PartFilter;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * What a table's next owner starts from. It is stored as JSON under these names.
 *
 * @param segments oldest first
 * @param epoch under which it was saved, so that it accounts for all commits of earlier epochs; null if not known
 */
public record Checkpoint(
        long sequence,
        List<Segment> segments,
        SyncedParts synced,
        List<Doubt> doubts,
        @Nullable WriterEpoch epoch) {
    public Checkpoint(long sequence, List<Segment> segments, SyncedParts synced, List<Doubt> doubts) {
        this(sequence, segments, synced, doubts, null);
    }

    /**
     * A dictionary, and what is known of its ids. A table has several only if it forgets keys, or fills one.
     *
     * @param closedAt ClickHouse's second by which its last key had been stored; 0 while it may still take keys
     * @param openedAt the second at which it became the newest segment
     * @param parts selects all parts that can hold a row of its keys
     * @param ids bitmaps, under names that the table's kind chooses
     */
    public record Segment(
            int number,
            DictionaryManifest manifest,
            long openedAt,
            long closedAt,
            PartFilter parts,
            Map<String, KeyIdSet> ids) {

        /** The name of the bitmap that every kind of table has: the keys that count as stored. */
        public static final String STORED = "stored";

        /** The stored keys whose rows may have been removed. */
        public static final String UNVERIFIED = "unverified";

        Segment with(DictionaryManifest other) {
            return new Segment(number, other, openedAt, closedAt, parts, ids);
        }
    }
}
