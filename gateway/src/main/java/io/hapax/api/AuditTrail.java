package io.hapax.api;

import com.fasterxml.jackson.annotation.JsonInclude;
import io.hapax.rows.Batch;
import io.hapax.types.TableSchema;
import java.util.BitSet;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Records the duplicates that a guard finds. Thread-safe. */
public interface AuditTrail extends AutoCloseable {
    /**
     * Counts of rows since the guard started.
     *
     * @param table where the rows are recorded
     * @param differing recorded rows that differ from a stored one
     * @param skipped rows that could not be recorded; their inserts failed, or got a warning if the guard only observes
     * @param message why rows were last skipped
     */
    @JsonInclude(JsonInclude.Include.NON_NULL)
    record Status(
            String table,
            long recorded,
            long differing,
            long skipped,
            @Nullable String message) {}

    /**
     * Records the chosen rows without blocking. The future yields the result with its count of differing rows added, or fails with a
     * {@link GuardException}. The batch must stay valid until then.
     */
    CompletableFuture<InsertResult> record(Batch batch, BitSet rows, TableSchema scannedUnder, InsertResult result);

    Status status();

    /** Records the rows that are waiting, and refuses later ones. */
    @Override
    void close();
}
