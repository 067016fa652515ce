package io.hapax.simulation;

import io.hapax.parts.Part;

/** Some blocks of one partition, both ends included. */
record BlockSpan(String partition, long first, long last) {
    private static final long START = Long.MIN_VALUE;

    static BlockSpan of(Part part) {
        return new BlockSpan(part.partition(), part.minBlock(), part.maxBlock());
    }

    static BlockSpan upTo(String partition, long last) {
        return new BlockSpan(partition, START, last);
    }

    boolean isFromStart() {
        return first == START;
    }

    boolean contains(Part part) {
        return partition.equals(part.partition()) && first <= part.minBlock() && part.maxBlock() <= last;
    }
}
