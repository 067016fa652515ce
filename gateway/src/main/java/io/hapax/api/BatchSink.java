package io.hapax.api;

import io.hapax.rows.Batch;
import io.hapax.sql.TableName;
import io.hapax.types.TableSchema;
import java.util.concurrent.CompletableFuture;

/** Takes the batches of a request: a guarded table, or a write to a primary-key table. */
public interface BatchSink {
    TableName table();

    /** A stamp, to be taken once when a request arrives. */
    long arrive();

    /** The schema to scan under. Its key is what each row is to be reduced to. */
    TableSchema schema() throws GuardException;

    /** The schema in a snapshot that began after the stamp. */
    TableSchema schemaAfter(long arrival) throws GuardException;

    /** Whether the schema's key is all that the sender supplies, so that it may be as large as a row. */
    boolean takesRowsAsKeys();

    /** The batch is not read once the answer is given. A failure is always a {@link GuardException}. */
    CompletableFuture<InsertResult> submit(Batch batch, TableSchema scannedUnder, long arrival);
}
