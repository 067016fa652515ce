package io.hapax.load.traffic;

import java.util.Arrays;

/** Which {@linkplain Billing rows} each batch holds. The rows {@code [0, stored)} were sent before it began. */
public sealed interface Workload {
    int BATCH_ROWS = 10_000;

    /** The size of a batch. */
    int rows();

    long[] batch(long number);

    /** How many distinct rows have been sent in all, after that many batches. */
    long storedAfter(long batches);

    /**
     * New rows, with redelivered ones scattered among them. Those are the last of the batch before, which another client
     * may be sending at the same moment.
     *
     * @param duplicatePercent at most 50
     */
    record Fresh(long stored, int rows, int duplicatePercent) implements Workload {
        @Override
        public long[] batch(long number) {
            long fresh = storedAfter(number);
            long repeated = fresh - duplicatesAmong(rows);
            var batch = new long[rows];
            for (int i = 0; i < rows; i++) {
                // The very first batch has none before it, and repeats rows of its own.
                batch[i] = duplicatesAmong(i + 1) > duplicatesAmong(i) ? Math.max(0, repeated++) : fresh++;
            }
            return batch;
        }

        @Override
        public long storedAfter(long batches) {
            return stored + batches * (rows - duplicatesAmong(rows));
        }

        private int duplicatesAmong(int count) {
            return count * duplicatePercent / 100;
        }
    }

    /** The history again, from its start in order, or drawn from all of it at random. */
    record Replay(long stored, int rows, boolean shuffled) implements Workload {
        @Override
        public long[] batch(long number) {
            var batch = new long[rows];
            long first = number * rows;
            Arrays.setAll(
                    batch, i -> Math.floorMod(shuffled ? Billing.scramble(first + i + stored) : first + i, stored));
            return batch;
        }

        @Override
        public long storedAfter(long batches) {
            return stored;
        }
    }
}
