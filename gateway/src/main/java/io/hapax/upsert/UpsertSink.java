package io.hapax.upsert;

import io.hapax.api.BatchSink;
import io.hapax.api.GuardException;
import io.hapax.api.InsertResult;
import io.hapax.api.RefusedException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.rows.Batch;
import io.hapax.sql.TableName;
import io.hapax.types.TableSchema;
import io.hapax.upsert.merge.Changes;
import io.hapax.upsert.merge.Write;
import java.time.Instant;
import java.util.Optional;

/**
 * Takes one request's rows for a primary-key table. Its schema names all the write's columns as the key, so that the
 * scanners, which extract keys from any format, deliver whole rows as RowBinary. For one thread.
 */
final class UpsertSink implements BatchSink {
    /** Blocks until the changes are stored. */
    interface Target {
        InsertResult write(Changes changes, long arrival) throws GuardException;
    }

    private final UpsertWriter writer;
    private final Write write;
    private final String token;
    private final Target target;
    private long rowsTaken;
    private boolean begun;

    UpsertSink(UpsertWriter writer, Write write, String token, Target target) {
        this.writer = writer;
        this.write = write;
        this.token = token;
        this.target = target;
    }

    @Override
    public TableName table() {
        return writer.table();
    }

    @Override
    public long arrive() {
        return writer.arrive();
    }

    @Override
    public TableSchema schema() throws GuardException {
        TableSchema schema = write.schema(writer.schema().serverZone());
        if (!begun) {
            writer.prepare(write);
            begun = true;
        }
        return schema;
    }

    /** A table whose columns change gets a new writer, so a newer snapshot would show the same schema. */
    @Override
    public TableSchema schemaAfter(long arrival) throws GuardException {
        return schema();
    }

    @Override
    public boolean takesRowsAsKeys() {
        return true;
    }

    @Override
    public Optional<String> deleteFlagExcusing(String column) {
        return write.deleteFlagExcusing(column);
    }

    @Override
    public InsertResult submit(Batch batch, TableSchema scannedUnder, long arrival) throws GuardException {
        var events = new Changes.Token(token, rowsTaken);
        rowsTaken += batch.keys().count();
        try {
            var changes = new Changes(write, batch.keys(), events, Instant.now());
            return writer.submit(batch, () -> target.write(changes, arrival));
        } catch (ClickHouseException error) {
            throw RefusedException.of(error);
        }
    }
}
