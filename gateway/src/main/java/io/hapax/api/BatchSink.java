package io.hapax.api;

import io.hapax.rows.Batch;
import io.hapax.sql.TableName;
import io.hapax.types.TableSchema;
import java.util.Optional;

/** Takes the batches of a request: a guarded table, or a write to a primary-key table. */
public interface BatchSink {
    TableName table();

    /** The logical time now. Take it once, when a request arrives. */
    long arrive();

    /** The schema to scan with. Its key names the columns that the scanner must extract. */
    TableSchema schema() throws GuardException;

    /** The schema in a snapshot that began after that logical time. */
    TableSchema schemaAfter(long arrival) throws GuardException;

    /** Whether the schema's key is the whole row, as for upserts, so that the row size limit applies to it. */
    boolean takesRowsAsKeys();

    /** The flag that marks a row as a delete, if such a row needs no value in that column. */
    default Optional<String> deleteFlagExcusing(String column) {
        return Optional.empty();
    }

    /** Whether no row may reach the table past this sink, even if its guard only observes. */
    default boolean mustSeeEveryRow() {
        return false;
    }

    /** Blocks until every row has been stored or found to be a duplicate. */
    InsertResult submit(Batch batch, TableSchema scannedUnder, long arrival) throws GuardException;
}
