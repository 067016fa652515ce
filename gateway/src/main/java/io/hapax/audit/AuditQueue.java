package io.hapax.audit;

import io.hapax.api.AuditTrail;
import io.hapax.api.InsertResult;
import io.hapax.api.RefusedException;
import io.hapax.api.UnavailableException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.concurrent.Scheduler;
import io.hapax.rows.Batch;
import io.hapax.rows.InsertFormat;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Records duplicate rows before their inserts are answered. Like a group commit, one round runs at a time and takes all
 * waiting inserts of the same format and schema. The rows stay in their senders' buffers, which bounds the memory.
 * Thread-safe.
 */
final class AuditQueue implements AuditTrail {
    /** ClickHouse holds a round's rows in memory. */
    static final int MAX_ROUND_BYTES = 32 << 20;

    private static final Duration CLOSE_TIMEOUT = Duration.ofSeconds(5);

    /** The duplicates in one sender's batch. */
    record Rows(Batch batch, BitSet chosen) {
        long estimatedBytes() {
            return (long) batch.sizeBytes()
                    * chosen.cardinality()
                    / batch.keys().count();
        }
    }

    record GroupKey(InsertFormat format, TableSchema schema) {}

    /** ClickHouse could not parse a row, and has recorded none. The audit is the first to parse a dropped row. */
    static final class MalformedRowException extends IOException {
        private static final long serialVersionUID = 1;

        final RefusedException refusal;

        MalformedRowException(ClickHouseException error) {
            // ClickHouse has numbered the row among the duplicates, not among the rows that were sent.
            String text = error.getMessage().replaceFirst("(?s):? ?\\(at row \\d+\\).*", "");
            refusal = new RefusedException(
                    error.code(), error.status(), text + " (in a row whose key is already stored)");
        }
    }

    interface Recorder {
        /** Records all the rows or none. Returns, for each element, how many of its rows differ from stored ones. */
        long[] record(GroupKey group, List<Rows> rows) throws IOException;
    }

    private record Pending(GroupKey group, Rows rows, InsertResult result, CompletableFuture<InsertResult> answer) {}

    private final String table;
    private final Recorder recorder;
    private final boolean observing;
    private final Scheduler scheduler;

    private List<Pending> waiting = new ArrayList<>();
    /** Incomplete while a thread runs rounds. */
    private CompletableFuture<Void> idle = CompletableFuture.completedFuture(null);

    private boolean closed;
    private long recorded;
    private long differing;
    private long skipped;
    private @Nullable String message;

    /** @param observing whether duplicates are stored, so that a failed insert could not safely be sent again */
    AuditQueue(String table, Recorder recorder, boolean observing, Scheduler scheduler) {
        this.table = table;
        this.recorder = recorder;
        this.observing = observing;
        this.scheduler = scheduler;
    }

    @Override
    public CompletableFuture<InsertResult> record(
            Batch batch, BitSet rows, TableSchema scannedUnder, InsertResult result) {
        if (rows.isEmpty()) {
            return CompletableFuture.completedFuture(result);
        }
        var pending = new Pending(
                new GroupKey(batch.format(), scannedUnder), new Rows(batch, rows), result, new CompletableFuture<>());
        if (!enqueue(pending)) {
            skip(pending, new IOException("its guard is being stopped or replaced"));
        }
        return pending.answer;
    }

    private synchronized boolean enqueue(Pending pending) {
        if (closed) {
            return false;
        }
        waiting.add(pending);
        if (idle.isDone()) {
            idle = new CompletableFuture<>();
            scheduler.spawn(() -> {
                for (List<Pending> round = nextRound(); !round.isEmpty(); round = nextRound()) {
                    run(round);
                }
            });
        }
        return true;
    }

    /** The oldest insert, and as many others with its group key as fit. An empty round ends the thread. */
    private synchronized List<Pending> nextRound() {
        var round = new ArrayList<Pending>();
        var rest = new ArrayList<Pending>();
        long bytes = 0;
        for (Pending pending : waiting) {
            long size = pending.rows.estimatedBytes();
            if (round.isEmpty() || (bytes + size <= MAX_ROUND_BYTES && pending.group.equals(round.get(0).group))) {
                round.add(pending);
                bytes += size;
            } else {
                rest.add(pending);
            }
        }
        waiting = rest;
        if (round.isEmpty()) {
            idle.complete(null);
        }
        return round;
    }

    private void run(List<Pending> round) {
        long[] differences;
        try {
            differences = recorder.record(
                    round.get(0).group, round.stream().map(Pending::rows).toList());
        } catch (IOException | RuntimeException failure) {
            if (failure instanceof MalformedRowException && round.size() > 1) {
                // Bisect, so that only the sender of the bad row gets the error.
                run(round.subList(0, round.size() / 2));
                run(round.subList(round.size() / 2, round.size()));
            } else {
                round.forEach(pending -> skip(pending, failure));
            }
            return;
        }
        for (int i = 0; i < differences.length; i++) {
            Pending pending = round.get(i);
            synchronized (this) {
                recorded += pending.rows.chosen.cardinality();
                differing += differences[i];
            }
            pending.answer.complete(pending.result.withDiffering(pending.result.differing() + differences[i]));
        }
    }

    private void skip(Pending pending, Exception failure) {
        // ClickHouse's message may quote rows, and this reason is shown to accounts that cannot read those.
        String reason = "Duplicates could not be recorded in " + table + ": "
                + (failure instanceof MalformedRowException
                        ? "ClickHouse cannot parse one of them"
                        : failure instanceof ClickHouseException error
                                ? "ClickHouse answered with the error code " + error.code()
                                : failure.getMessage());
        synchronized (this) {
            skipped += pending.rows.chosen.cardinality();
            message = reason;
        }
        if (observing) {
            pending.answer.complete(pending.result.withWarning(reason));
        } else {
            pending.answer.completeExceptionally(
                    failure instanceof MalformedRowException malformed
                            ? malformed.refusal
                            : new UnavailableException(reason));
        }
    }

    @Override
    public synchronized Status status() {
        return new Status(table, recorded, differing, skipped, message);
    }

    @Override
    public void close() {
        CompletableFuture<Void> last;
        synchronized (this) {
            closed = true;
            last = idle;
        }
        scheduler.await(last, CLOSE_TIMEOUT);
    }
}
