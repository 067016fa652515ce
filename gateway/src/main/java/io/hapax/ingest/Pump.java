package io.hapax.ingest;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.guard.GuardException;
import io.hapax.guard.Receipt;
import io.hapax.rows.Batch;
import io.hapax.rows.Keys;
import io.hapax.rows.Shape;
import io.hapax.scan.Decline;
import io.hapax.scan.RowScanner;
import io.hapax.scan.Scan;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.io.OutputStream;
import java.util.BitSet;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import org.jspecify.annotations.Nullable;

/**
 * Moves one stream's rows to a guard, in order: one batch is committed while the next is read and scanned. The last
 * batch is held back until {@link #finish}. Nothing is in flight once a method has returned. For one thread.
 */
final class Pump {
    private final Insert insert;
    private final Window window;
    private CompletableFuture<Receipt> inFlight = CompletableFuture.completedFuture(Receipt.NONE);
    private Receipt total = Receipt.NONE;
    private @Nullable Scanned held;
    private boolean spent;

    private record Scanned(Batch rows, Shape shape, TableSchema schema) implements Batch {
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
    Pump(Insert insert, Window window) {
        this.insert = insert;
        this.window = window;
    }

    Window window() {
        return window;
    }

    /** Whether {@link #finish} has succeeded, after which the window's bytes are gone. */
    boolean isSpent() {
        return spent;
    }

    /**
     * Scans to the end of the stream, or returns why the rest of the window is left unscanned.
     *
     * @param declineOversized whether a unit that outgrows the window is declined, and not refused
     */
    @Nullable
    Decline run(RowScanner scanner, TableSchema schema, boolean declineOversized) throws IOException {
        try {
            Decline declined = scanAll(scanner, schema, declineOversized);
            settle();
            return declined;
        } finally {
            // The guard may still be reading the window's array.
            inFlight.handle((receipt, failure) -> true).join();
        }
    }

    private @Nullable Decline scanAll(RowScanner scanner, TableSchema schema, boolean declineOversized)
            throws IOException {
        while (true) {
            Scan scan = scanner.scan(window.bytes(), window.from(), window.to(), window.ended());
            window.moveTo(scan.consumedTo());
            held = scan.batch() == null ? null : checked(scan.batch(), schema);
            if (window.ended()) {
                return scan.declined();
            }
            boolean submitted = submitHeld();
            if (scan.declined() != null) {
                return scan.declined();
            }
            if (submitted) {
                window.detach(inFlight);
            }
            if (!window.fillBatch()) {
                if (declineOversized) {
                    return Decline.LIMIT;
                }
                throw rowTooLarge();
            }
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
                batch, overrides.isEmpty() ? batch.shape() : batch.shape().under(overrides), schema);
    }

    private boolean submitHeld() throws IOException {
        Scanned batch = held;
        if (batch == null) {
            return false;
        }
        held = null;
        settle();
        inFlight = insert.guard().submit(batch, batch.schema(), insert.arrival());
        return true;
    }

    private void settle() throws IOException {
        try {
            total = total.plus(await(inFlight));
        } finally {
            inFlight = CompletableFuture.completedFuture(Receipt.NONE);
        }
    }

    static Receipt await(CompletableFuture<Receipt> submitted) throws GuardException {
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
    Receipt finish() throws IOException {
        submitHeld();
        settle();
        spent = true;
        window.close();
        return total;
    }
}
