package io.hapax.http;

import io.hapax.api.BatchSink;
import io.hapax.api.GuardException;
import io.hapax.api.InsertResult;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Request;
import io.hapax.ingest.Ingest;
import io.hapax.rows.Batch;
import io.hapax.rows.InsertFormat;
import io.hapax.rows.Keys;
import io.hapax.sql.TableName;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Passes one request's batches to its guard, and keeps the first removed key as an example for the error. */
final class RemovedRows implements BatchSink {
    private static final int MAX_EXAMPLE_CHARS = 200;

    private final BatchSink guard;
    private volatile @Nullable Example example;

    private record Example(String structure, Keys key) {}

    RemovedRows(BatchSink guard) {
        this.guard = guard;
    }

    @Override
    public CompletableFuture<InsertResult> submit(Batch batch, TableSchema scannedUnder, long arrival) {
        return guard.submit(batch, scannedUnder, arrival).whenComplete((result, failure) -> {
            if (failure == null && example == null && !result.removedRows().isEmpty()) {
                byte[] key = batch.keys().get(result.removedRows().nextSetBit(0));
                example = new Example(scannedUnder.keyStructure(), Keys.of(key));
            }
        });
    }

    /** The 409 for a request with removed keys. Its code is one that clients do not retry. */
    ClickHouseException conflict(ClickHouse clickHouse, InsertResult result) {
        int first = result.removedRows().nextSetBit(0);
        String example = (first < 0 ? "" : ", such as row " + (first + 1)) + exampleKey(clickHouse);
        ClickHouseException error = ErrorCode.QUERY_IS_PROHIBITED.because(
                "%d of %d rows were not stored%s. %s, or send them with the setting %s=1 to store them again. All other rows are stored"
                        .formatted(
                                result.removed(),
                                result.received(),
                                example,
                                Ingest.removedKeys(table()),
                                InsertFormat.RELOAD));
        return new ClickHouseException(error.code(), 409, error.getMessage());
    }

    /** The key is the client's own, so it may see it. */
    private String exampleKey(ClickHouse clickHouse) {
        Example known = example;
        if (known == null) {
            return "";
        }
        try {
            String key = clickHouse.text(Request.of("SELECT * FROM " + Request.KEYS + " FORMAT Values")
                    .withKeys(
                            known.structure(), known.key().bytes(), known.key().end(0)));
            return " with the key " + key.substring(0, Math.min(key.length(), MAX_EXAMPLE_CHARS));
        } catch (IOException unavailable) {
            return "";
        }
    }

    @Override
    public TableName table() {
        return guard.table();
    }

    @Override
    public long arrive() {
        return guard.arrive();
    }

    @Override
    public TableSchema schema() throws GuardException {
        return guard.schema();
    }

    @Override
    public TableSchema schemaAfter(long arrival) throws GuardException {
        return guard.schemaAfter(arrival);
    }

    @Override
    public boolean takesRowsAsKeys() {
        return guard.takesRowsAsKeys();
    }
}
