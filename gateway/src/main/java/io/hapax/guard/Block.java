package io.hapax.guard;

import java.util.Comparator;

/**
 * The rows that one insert put into one partition.
 *
 * @param series the partition where each counts its own blocks, as in a replicated table; otherwise empty
 */
public record Block(String series, long number) implements Comparable<Block> {
    private static final Comparator<Block> ORDER =
            Comparator.comparing(Block::series).thenComparingLong(Block::number);

    @Override
    public int compareTo(Block other) {
        return ORDER.compare(this, other);
    }
}
