package io.hapax.guard;

import com.fasterxml.jackson.annotation.JsonInclude;
import io.hapax.rows.Batch;
import io.hapax.types.TableSchema;
import java.util.BitSet;
import org.jspecify.annotations.Nullable;

/** Where a guard reports the rows whose key it knew. Thread-safe. */
public interface AuditTrail extends AutoCloseable {
    /**
     * Counts of rows since the guard started.
     *
     * @param table where the rows are recorded
     * @param differing recorded rows that differ from a stored one
     * @param message why rows were last skipped
     */
    @JsonInclude(JsonInclude.Include.NON_NULL)
    record Status(
            String table,
            long recorded,
            long differing,
            long skipped,
            @Nullable String message) {}

    /** Copies the rows, or skips them. It neither waits nor throws. */
    void add(Batch batch, BitSet rows, TableSchema scannedUnder);

    Status status();

    @Override
    void close();
}
