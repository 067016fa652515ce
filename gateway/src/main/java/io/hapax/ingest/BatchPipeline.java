package io.hapax.ingest;

import io.hapax.api.GuardFutures;
import io.hapax.api.InsertResult;
import io.hapax.api.RefusedException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.rows.Batch;
import io.hapax.scan.FallbackReason;
import io.hapax.scan.RowScanner;
import io.hapax.scan.Scan;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * Submits one stream's batches in order: one is committed while the next is read and scanned. The last batch is held
 * back until {@link #finish}. Nothing is in flight once a method has returned. For one thread.
 */
final class BatchPipeline implements AutoCloseable {
    /** About 130,000 rows with short keys. A bulk batch may take twice its own size. */
    private static final int BATCH_HEAP_BYTES = 8 << 20;

    /** What scanned rows may cost for each byte of input. Narrower rows make several batches. */
    private static final int HEAP_BYTES_PER_BYTE = 32;

    /** This much is within a connection's own share of the heap, so a small insert never waits for others. */
    private static final int FREE_HEAP_BYTES = 128 << 10;

    private final InsertDriver driver;
    private final InputBuffer input;
    private Quota quota;
    private CompletableFuture<InsertResult> inFlight = CompletableFuture.completedFuture(InsertResult.NONE);

    /** The batch in flight. It is kept after its commit only if that fails, to find the bad row. */
    private AtomicReference<@Nullable Scanned> submitted = new AtomicReference<>();

    private InsertResult total = InsertResult.NONE;
    private @Nullable Scanned held;
    private int heldHeapBytes;
    private boolean hasStoredRows;

    private record Scanned(Batch rows, TableSchema schema) {}

    /** @param input filled before {@link #run} */
    BatchPipeline(InsertDriver driver, InputBuffer input) {
        this.driver = driver;
        this.input = input;
        this.quota = driver.ingest().budget.rows;
    }

    long scannedRows() {
        return total.received() + (held == null ? 0 : held.rows().keys().count());
    }

    /** Whether any rows have been stored, so that scanning the buffer again would repeat them. */
    boolean hasStoredRows() {
        return hasStoredRows;
    }

    /**
     * Scans to the end of the stream, or returns why the rest of the buffer is left unscanned.
     *
     * @param declineOversized whether a row or block that outgrows the buffer is left to ClickHouse instead of being refused
     */
    @Nullable
    FallbackReason run(RowScanner scanner, TableSchema schema, boolean declineOversized) throws IOException {
        close();
        boolean small = input.ended() && input.to() - input.from() <= BufferBudget.FREE_BYTES;
        BufferBudget budget = driver.ingest().budget;
        quota = small ? budget.rowsOfSmallBodies : budget.rows;
        try {
            FallbackReason declined = scanAll(scanner, schema, declineOversized);
            awaitInFlight();
            return declined;
        } finally {
            // The table may still be reading the buffer's array.
            inFlight.handle((result, failure) -> true).join();
        }
    }

    private @Nullable FallbackReason scanAll(RowScanner scanner, TableSchema schema, boolean declineOversized)
            throws IOException {
        while (true) {
            Scan scan = scanNext(scanner, schema);
            if (scan.full() && scan.batch() == null) {
                return FallbackReason.LIMIT;
            }
            if (input.ended() && !scan.full()) {
                return scan.declined();
            }
            submitHeld(driver.ingest().threads::spawn);
            if (scan.declined() != null) {
                return scan.declined();
            }
            if (scan.full()) {
                continue;
            }
            if (!inFlight.isDone() || inFlight.isCompletedExceptionally()) {
                input.detach(inFlight);
            }
            if (inFlight.isCompletedExceptionally()) {
                awaitInFlight();
            }
            if (!input.fillBatch()) {
                if (declineOversized) {
                    return FallbackReason.LIMIT;
                }
                throw rowTooLarge();
            }
        }
    }

    /** Reserves the most heap that the rows may cost, scans them, and gives back what they did not need. */
    private Scan scanNext(RowScanner scanner, TableSchema schema) throws IOException {
        int size = input.to() - input.from();
        long wanted = Math.max(
                FREE_HEAP_BYTES, Math.min((long) size * HEAP_BYTES_PER_BYTE, Math.max(BATCH_HEAP_BYTES, 2L * size)));
        while (true) {
            int limit = (int) Math.min(wanted, quota.totalBytes());
            int reserved = limit - FREE_HEAP_BYTES;
            if (reserved > 0) {
                quota.take(reserved);
            }
            heldHeapBytes = reserved;
            Scan scan = scanner.scan(input.bytes(), input.from(), input.to(), input.ended(), limit);
            input.moveTo(scan.consumedTo());
            Batch batch = scan.batch();
            long cost = batch == null ? 0 : batch.keys().heapBytes() - FREE_HEAP_BYTES;
            heldHeapBytes = (int) Math.max(0, Math.min(cost, reserved));
            quota.giveBack(reserved - heldHeapBytes);
            if (batch != null || !scan.full() || limit == quota.totalBytes()) {
                if (batch != null) {
                    if (!driver.insert().settings().observed()
                            && batch.sizeBytes() > BufferBudget.LARGEST_BYTES
                            && batch.largestRowBytes() > BufferBudget.LARGEST_BYTES) {
                        throw rowTooLarge();
                    }
                    driver.checkKeySizes(batch.keys(), 0, batch.keys().count());
                    held = new Scanned(batch, schema);
                }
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

    private void submitHeld(Executor executor) throws IOException {
        Scanned batch = held;
        if (batch == null) {
            return;
        }
        awaitInFlight();
        inFlight = GuardFutures.start(executor, () -> driver.submit(batch.rows(), batch.schema()));
        var kept = new AtomicReference<@Nullable Scanned>(batch);
        submitted = kept;
        int heapBytes = heldHeapBytes;
        held = null;
        heldHeapBytes = 0;
        var unused = inFlight.whenComplete((result, failure) -> {
            if (failure == null) {
                kept.set(null);
            }
            quota.giveBack(heapBytes);
        });
    }

    private void awaitInFlight() throws IOException {
        try {
            total = total.plus(GuardFutures.join(inFlight));
            hasStoredRows |= total.received() > 0;
        } catch (RefusedException refusal) {
            Scanned batch = submitted.get();
            throw batch == null ? refusal : driver.renumbered(refusal, batch.rows(), batch.schema(), total.received());
        } finally {
            submitted = new AtomicReference<>();
            inFlight = CompletableFuture.completedFuture(InsertResult.NONE);
        }
    }

    /** Stores what was held back, and closes the buffer. */
    InsertResult finish() throws IOException {
        // Nothing is left to read meanwhile, and a small insert would feel the hand-off to another thread.
        submitHeld(Runnable::run);
        awaitInFlight();
        hasStoredRows = true;
        input.close();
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
