package io.hapax.protocol;

/**
 * A fencing token: one gateway's right to write a table, until a newer epoch is registered in {@code hapax.owners}.
 *
 * @param gateway a random number. It orders two gateways that claim the same epoch, and keeps session names unique even if
 *     ClickHouse loses the newest epochs.
 */
public record WriterEpoch(long number, long gateway) implements Comparable<WriterEpoch> {
    @Override
    public int compareTo(WriterEpoch other) {
        return number == other.number ? Long.compare(gateway, other.gateway) : Long.compare(number, other.number);
    }
}
