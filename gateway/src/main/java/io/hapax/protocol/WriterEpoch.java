package io.hapax.protocol;

import java.util.Comparator;

/**
 * One gateway's one turn at writing a table. Only the greatest owner may write.
 *
 * @param gateway a random number, which settles a race for an epoch and keeps session names from repeating
 *     even if ClickHouse loses the newest epochs
 */
public record WriterEpoch(long epoch, long gateway) implements Comparable<WriterEpoch> {
    private static final Comparator<WriterEpoch> ORDER =
            Comparator.comparingLong(WriterEpoch::epoch).thenComparingLong(WriterEpoch::gateway);

    @Override
    public int compareTo(WriterEpoch other) {
        return ORDER.compare(this, other);
    }
}
