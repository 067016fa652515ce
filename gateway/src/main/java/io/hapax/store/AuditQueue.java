package io.hapax.store;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.guard.AuditTrail;
import io.hapax.guard.Scheduler;
import io.hapax.rows.Batch;
import io.hapax.rows.Shape;
import io.hapax.types.TableSchema;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Holds copies of duplicate rows until a thread of its own records them. Every row that is added is in the end counted
 * as recorded or as skipped: whatever goes wrong costs rows of the audit, never an insert. Thread-safe.
 */
final class AuditQueue implements AuditTrail {
    static final int MAX_BYTES = 32 << 20;

    /** What a copy takes beside its rows. */
    private static final long OVERHEAD_BYTES = 512;

    private static final Logger LOG = LoggerFactory.getLogger(AuditQueue.class);
    private static final Duration REST = Duration.ofSeconds(1);
    private static final Duration LAST_ROUND_PATIENCE = Duration.ofSeconds(5);
    private static final Duration BETWEEN_WARNINGS = Duration.ofMinutes(1);

    /** Consecutive rows in the form that their sender gave them. */
    record Rows(Form form, ByteArrayOutputStream bytes, int count) {}

    record Form(Shape shape, TableSchema schema) {}

    /** @param malformed rows that ClickHouse could not parse, or that shared a request with one */
    record Recorded(long rows, long differing, long malformed) {}

    interface Recorder {
        Recorded record(Form form, List<Rows> rows) throws IOException;
    }

    private final String table;
    private final Recorder recorder;
    private final Scheduler scheduler;
    private final CompletableFuture<Void> closing = new CompletableFuture<>();
    private final CompletableFuture<Void> ended = new CompletableFuture<>();

    private List<Rows> waiting = new ArrayList<>();
    private long heldBytes;
    private long recorded;
    private long differing;
    private long skipped;
    private @Nullable String message;

    /** The recording thread's own. */
    private long skippedAtWarning;

    private long warnedAtNanos;

    AuditQueue(String table, Recorder recorder, Scheduler scheduler) {
        this.table = table;
        this.recorder = recorder;
        this.scheduler = scheduler;
    }

    AuditQueue start() {
        scheduler.spawn(this::run);
        return this;
    }

    @Override
    public void add(Batch batch, BitSet rows, TableSchema scannedUnder) {
        int count = rows.cardinality();
        int estimate = (int) ((long) batch.sizeBytes() * count / batch.keys().count());
        if (!hasRoomFor(estimate)) {
            skipForLackOfRoom(count);
            return;
        }
        try {
            var copy = new ByteArrayOutputStream(estimate);
            batch.write(rows, copy);
            enqueue(new Rows(new Form(batch.shape(), scannedUnder), copy, count));
        } catch (IOException | RuntimeException failure) {
            skip(count, "They could not be copied: " + failure.getClass().getSimpleName());
        }
    }

    private synchronized boolean hasRoomFor(int bytes) {
        return heldBytes + bytes + OVERHEAD_BYTES <= MAX_BYTES;
    }

    private synchronized void enqueue(Rows rows) {
        if (hasRoomFor(rows.bytes.size())) {
            heldBytes += rows.bytes.size() + OVERHEAD_BYTES;
            waiting.add(rows);
        } else {
            skipForLackOfRoom(rows.count);
        }
    }

    private void skipForLackOfRoom(int rows) {
        skip(rows, "Duplicates came faster than they could be recorded");
    }

    private synchronized void skip(long rows, String reason) {
        skipped += rows;
        message = reason;
    }

    /** A round reads the guarded table, so a rest as long as the round leaves ClickHouse to others half the time. */
    private void run() {
        Duration lastRound = Duration.ZERO;
        for (boolean last = false; !last; ) {
            scheduler.await(closing, REST.plus(lastRound));
            last = closing.isDone();
            long began = scheduler.nanos();
            takeWaiting().forEach(this::recordAll);
            lastRound = Duration.ofNanos(scheduler.nanos() - began);
            warnOfSkippedRows(last);
        }
        ended.complete(null);
    }

    private Map<Form, List<Rows>> takeWaiting() {
        List<Rows> taken;
        synchronized (this) {
            taken = waiting;
            waiting = new ArrayList<>();
        }
        return taken.stream().collect(Collectors.groupingBy(Rows::form));
    }

    private void recordAll(Form form, List<Rows> group) {
        try {
            count(recorder.record(form, group));
        } catch (IOException | RuntimeException failure) {
            // ClickHouse's own words may quote rows, and the status is shown to accounts that cannot read those.
            skip(
                    group.stream().mapToLong(Rows::count).sum(),
                    failure instanceof ClickHouseException error
                            ? "ClickHouse refused to record them, with the error code " + error.code()
                            : "They could not be recorded: " + failure.getMessage());
        }
        long freed = group.stream()
                .mapToLong(rows -> rows.bytes.size() + OVERHEAD_BYTES)
                .sum();
        synchronized (this) {
            heldBytes -= freed;
        }
    }

    private synchronized void count(Recorded round) {
        recorded += round.rows;
        differing += round.differing;
        if (round.malformed > 0) {
            skip(round.malformed, "ClickHouse could not parse a duplicate row");
        }
    }

    private void warnOfSkippedRows(boolean last) {
        Status now = status();
        if (now.skipped() > skippedAtWarning
                && (last || skippedAtWarning == 0 || scheduler.hasPassed(BETWEEN_WARNINGS, warnedAtNanos))) {
            LOG.warn("The audit {} skipped {} rows. {}", table, now.skipped() - skippedAtWarning, now.message());
            skippedAtWarning = now.skipped();
            warnedAtNanos = scheduler.nanos();
        }
    }

    @Override
    public synchronized Status status() {
        return new Status(table, recorded, differing, skipped, message);
    }

    @Override
    public void close() {
        closing.complete(null);
        scheduler.await(ended, LAST_ROUND_PATIENCE);
        if (!ended.isDone()) {
            LOG.warn("The audit {} was stopped before it had recorded its last rows", table);
        }
    }
}
