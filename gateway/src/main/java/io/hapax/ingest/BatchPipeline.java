package io.hapax.ingest;

import io.hapax.api.GuardException;
import io.hapax.api.InsertResult;
import io.hapax.api.RefusedException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.rows.Batch;
import io.hapax.rows.InsertFormat;
import io.hapax.rows.Keys;
import io.hapax.scan.FallbackReason;
import io.hapax.scan.RowScanner;
import io.hapax.scan.Scan;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.io.OutputStream;
import java.util.BitSet;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * Moves one stream's rows to a guard, in order: one batch is committed while the next is read and scanned. The last
 * batch is held back until {@link #finish}. Nothing is in flight once a method has returned. For one thread.
 */
final class BatchPipeline implements AutoCloseable {
    /** Some 130,000 rows with short keys. */
    private static final int BATCH_HEAP_BYTES = 8 << 20;

    /** Narrower rows than this allows for make several batches. */
    private static final int HEAP_BYTES_PER_BYTE = 32;

    /** This much is within a connection's own share of the heap, so a small insert never waits for others. */
    private static final int FREE_HEAP_BYTES = 128 << 10;

    private final IngestContext pipeline;
    private final Insert insert;
    private final InputBuffer window;
    private Quota quota;
    private CompletableFuture<InsertResult> inFlight = CompletableFuture.completedFuture(InsertResult.NONE);

    /** The batch in flight, kept after its commit only if that has failed. */
    private AtomicReference<@Nullable Scanned> submitted = new AtomicReference<>();

    private InsertResult total = InsertResult.NONE;
    private @Nullable Scanned held;
    private int heldHeapBytes;
    private boolean spent;

    private record Scanned(Batch rows, InsertFormat format, TableSchema schema) implements Batch {
        @Override
        public Keys keys() {
            return rows.keys();
        }

        @Override
        public int sizeBytes() {
            return rows.sizeBytes();
        }

        @Override
        public void write(BitSet chosen, OutputStream out) throws IOException {
            rows.write(chosen, out);
        }
    }

    /** @param window filled already */
    BatchPipeline(IngestContext pipeline, Insert insert, InputBuffer window) {
        this.pipeline = pipeline;
        this.quota = pipeline.budget().rows;
        this.insert = insert;
        this.window = window;
    }

    InputBuffer window() {
        return window;
    }

    /** The number of rows that have been scanned. */
    long rows() {
        return total.received() + (held == null ? 0 : held.keys().count());
    }

    /** Whether any rows have been stored, so that scanning the window again would repeat them. */
    boolean isSpent() {
        return spent;
    }

    /**
     * Scans to the end of the stream, or returns why the rest of the window is left unscanned.
     *
     * @param declineOversized whether a unit that outgrows the window is declined, and not refused
     */
    @Nullable
    FallbackReason run(RowScanner scanner, TableSchema schema, boolean declineOversized) throws IOException {
        close();
        boolean small = window.ended() && window.to() - window.from() <= BufferBudget.FREE_BYTES;
        quota = small ? pipeline.budget().rowsOfSmallBodies : pipeline.budget().rows;
        try {
            FallbackReason declined = scanAll(scanner, schema, declineOversized);
            settle();
            return declined;
        } finally {
            // The guard may still be reading the window's array.
            inFlight.handle((receipt, failure) -> true).join();
        }
    }

    private @Nullable FallbackReason scanAll(RowScanner scanner, TableSchema schema, boolean declineOversized)
            throws IOException {
        while (true) {
            Scan scan = scanNext(scanner, schema);
            if (scan.full() && scan.batch() == null) {
                return FallbackReason.LIMIT;
            }
            if (window.ended() && !scan.full()) {
                return scan.declined();
            }
            submitHeld();
            if (scan.declined() != null) {
                return scan.declined();
            }
            if (scan.full()) {
                continue;
            }
            if (!inFlight.isDone() || inFlight.isCompletedExceptionally()) {
                window.detach(inFlight);
            }
            if (inFlight.isCompletedExceptionally()) {
                settle();
            }
            if (!window.fillBatch()) {
                if (declineOversized) {
                    return FallbackReason.LIMIT;
                }
                throw rowTooLarge();
            }
        }
    }

    /** Reserves what the rows may cost before it scans them, and keeps what they do cost. */
    private Scan scanNext(RowScanner scanner, TableSchema schema) throws IOException {
        int size = window.to() - window.from();
        long wanted = Math.max(FREE_HEAP_BYTES, Math.min((long) size * HEAP_BYTES_PER_BYTE, BATCH_HEAP_BYTES));
        while (true) {
            int limit = (int) Math.min(wanted, quota.totalBytes());
            int reserved = limit - FREE_HEAP_BYTES;
            if (reserved > 0) {
                quota.take(reserved);
            }
            heldHeapBytes = reserved;
            Scan scan = scanner.scan(window.bytes(), window.from(), window.to(), window.ended(), limit);
            window.moveTo(scan.consumedTo());
            Batch batch = scan.batch();
            long cost = batch == null ? 0 : batch.keys().heapBytes() - FREE_HEAP_BYTES;
            heldHeapBytes = (int) Math.max(0, Math.min(cost, reserved));
            quota.giveBack(reserved - heldHeapBytes);
            if (batch != null || !scan.full() || limit == quota.totalBytes()) {
                held = batch == null ? null : checked(batch, schema);
                return scan;
            }
            // A Native block cannot be split.
            wanted *= 4;
        }
    }

    static ClickHouseException rowTooLarge() {
        return ErrorCode.LIMIT_EXCEEDED.because("a row is larger than the limit of " + (Ingest.MAX_ROW_BYTES >> 20)
                + " MiB, or has a quote or bracket that is never closed");
    }

    private Scanned checked(Batch batch, TableSchema schema) throws ClickHouseException {
        Keys keys = batch.keys();
        for (int row = 0; row < keys.count() && !insert.guard().takesRowsAsKeys(); row++) {
            int size = keys.end(row) - keys.start(row);
            if (size > Ingest.MAX_KEY_BYTES) {
                throw ErrorCode.LIMIT_EXCEEDED.because("a key of " + size + " bytes is larger than the limit of "
                        + (Ingest.MAX_KEY_BYTES >> 10) + " KiB");
            }
        }
        Map<String, String> overrides = insert.settings().overrides();
        return new Scanned(
                batch, overrides.isEmpty() ? batch.format() : batch.format().under(overrides), schema);
    }

    private void submitHeld() throws IOException {
        Scanned batch = held;
        if (batch == null) {
            return;
        }
        settle();
        inFlight = pipeline.pauses().submit(insert, batch, batch.schema());
        var kept = new AtomicReference<@Nullable Scanned>(batch);
        submitted = kept;
        int heapBytes = heldHeapBytes;
        held = null;
        heldHeapBytes = 0;
        var unused = inFlight.whenComplete((receipt, failure) -> {
            if (failure == null) {
                kept.set(null);
            }
            quota.giveBack(heapBytes);
        });
    }

    private void settle() throws IOException {
        try {
            total = total.plus(await(inFlight));
            spent |= total.received() > 0;
        } catch (RefusedException refusal) {
            Scanned batch = submitted.get();
            throw batch != null && RowNumbers.occurIn(refusal.getMessage()) ? renumbered(refusal, batch) : refusal;
        } finally {
            submitted = new AtomicReference<>();
            inFlight = CompletableFuture.completedFuture(InsertResult.NONE);
        }
    }

    /** The commit had no duplicates, so its error counts other rows. Parsing the whole batch gives the sender's numbers. */
    private IOException renumbered(RefusedException refusal, Batch batch) {
        try (var staging = new Staging(pipeline.clickHouse(), insert.guard().table())) {
            staging.create(true);
            staging.fill(batch.format(), Map.of(), batch::writeAll);
        } catch (ClickHouseException error) {
            if (RowNumbers.occurIn(error.getMessage())) {
                return RowNumbers.after(total.received(), error);
            }
        } catch (IOException unavailable) {
            refusal.addSuppressed(unavailable);
        }
        return new RefusedException(refusal.code(), refusal.status(), RowNumbers.unknown(refusal.getMessage()));
    }

    static InsertResult await(CompletableFuture<InsertResult> submitted) throws GuardException {
        try {
            return submitted.join();
        } catch (CompletionException e) {
            if (e.getCause() instanceof GuardException refusal) {
                throw refusal;
            }
            throw e;
        }
    }

    /** Stores what was held back, and closes the window. */
    InsertResult finish() throws IOException {
        submitHeld();
        settle();
        spent = true;
        window.close();
        return total;
    }

    /** Drops what was held back. */
    @Override
    public void close() {
        quota.giveBack(heldHeapBytes);
        heldHeapBytes = 0;
        held = null;
    }
}
