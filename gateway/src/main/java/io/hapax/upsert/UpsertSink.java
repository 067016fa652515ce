package io.hapax.upsert;

import io.hapax.api.BatchSink;
import io.hapax.api.GuardException;
import io.hapax.api.InsertResult;
import io.hapax.api.RefusedException;
import io.hapax.api.UnavailableException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.rows.Batch;
import io.hapax.rows.Keys;
import io.hapax.sql.TableName;
import io.hapax.types.TableSchema;
import io.hapax.upsert.merge.Changes;
import io.hapax.upsert.merge.Write;
import java.io.IOException;
import java.time.Instant;
import java.util.concurrent.CompletableFuture;

/**
 * One request's write to a primary-key table. The schema names all the write's columns as the key, so that the scanners
 * and the conversion, which find keys in any format, deliver whole rows as RowBinary. For one thread.
 */
final class UpsertSink implements BatchSink {
    interface Pending {
        CompletableFuture<InsertResult> submit() throws IOException;
    }

    /** Decides when a batch may be submitted. */
    interface Gate {
        CompletableFuture<InsertResult> pass(Pending pending) throws IOException;
    }

    private final UpsertWriter writer;
    private final Write write;
    private final String token;
    private final Gate gate;
    private long rowsTaken;

    UpsertSink(UpsertWriter writer, Write write, String token, Gate gate) {
        this.writer = writer;
        this.write = write;
        this.token = token;
        this.gate = gate;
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
        return write.schema(writer.schema().serverZone());
    }

    /** A table whose columns change gets a new writer, so no snapshot could tell more. */
    @Override
    public TableSchema schemaAfter(long arrival) throws GuardException {
        return schema();
    }

    @Override
    public boolean takesRowsAsKeys() {
        return true;
    }

    @Override
    public CompletableFuture<InsertResult> submit(Batch batch, TableSchema scannedUnder, long arrival) {
        return submit(batch.keys(), scannedUnder, arrival);
    }

    CompletableFuture<InsertResult> submit(Keys rows, TableSchema schema, long arrival) {
        var events = new Changes.Token(token, rowsTaken);
        rowsTaken += rows.count();
        try {
            return gate.pass(() -> writer.submit(new Changes(write, rows, events, Instant.now()), schema, arrival));
        } catch (ClickHouseException error) {
            return CompletableFuture.failedFuture(RefusedException.of(error));
        } catch (GuardException error) {
            return CompletableFuture.failedFuture(error);
        } catch (IOException failure) {
            return CompletableFuture.failedFuture(new UnavailableException("Cannot write to " + table(), failure));
        }
    }
}
