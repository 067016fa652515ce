package io.hapax.protocol;

import java.util.Comparator;

/**
 * One gateway's one turn at writing a table. Only the greatest owner may write.
 *
 * @param gateway a random number, which settles a race for an epoch and keeps session names from repeating
 *     even if ClickHouse loses the newest epochs
 */
public record Owner(long epoch, long gateway) implements Comparable<Owner> {
    private static final Comparator<Owner> ORDER =
            Comparator.comparingLong(Owner::epoch).thenComparingLong(Owner::gateway);

    @Override
    public int compareTo(Owner other) {
        return ORDER.compare(this, other);
    }
}
