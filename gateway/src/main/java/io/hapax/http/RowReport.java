package io.hapax.http;

import com.fasterxml.jackson.core.JsonGenerator;
import io.hapax.api.BatchSink;
import io.hapax.api.GuardException;
import io.hapax.api.InsertResult;
import io.hapax.auth.Caller;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Request;
import io.hapax.ingest.Ingest;
import io.hapax.ingest.InsertSettings;
import io.hapax.rows.Batch;
import io.hapax.rows.InsertFormat;
import io.hapax.rows.Keys;
import io.hapax.sql.TableName;
import io.hapax.types.TableSchema;
import io.vertx.core.json.jackson.DatabindCodec;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Passes one request's batches to their table, and collects what the response says about single rows: which were
 * duplicates, if the client asked, and an example of a removed key.
 */
final class RowReport implements BatchSink {

    private static final int MAX_EXAMPLE_CHARS = 200;

    private final BatchSink sink;
    private final boolean listsDuplicates;

    /** In the order of their rows. One bit a row, so there is no limit on a request's size. */
    private final List<InsertResult> batches = new ArrayList<>();

    private @Nullable Example removed;

    private record Example(String structure, Keys key) {}

    RowReport(BatchSink sink, boolean listsDuplicates) {
        this.sink = sink;
        this.listsDuplicates = listsDuplicates;
    }

    static boolean isAskedFor(Caller caller) throws ClickHouseException {
        return InsertSettings.isTrue(Caller.REPORT, caller.settings().getOrDefault(Caller.REPORT, "0"));
    }

    @Override
    public InsertResult submit(Batch batch, TableSchema scannedUnder, long arrival) throws GuardException {
        InsertResult result = sink.submit(batch, scannedUnder, arrival);
        if (removed == null && !result.removedRows().isEmpty()) {
            byte[] key = batch.keys().get(result.removedRows().nextSetBit(0));
            removed = new Example(scannedUnder.keyStructure(), Keys.of(key));
        }
        if (listsDuplicates) {
            batches.add(result);
        }
        return result;
    }

    /** Writes {@code {"duplicates":[2,5]}}, once the insert has succeeded. */
    void writeDuplicates(OutputStream out) throws IOException {
        try (JsonGenerator json = DatabindCodec.mapper().createGenerator(out)) {
            json.writeStartObject();
            json.writeArrayFieldStart("duplicates");
            long before = 0;
            for (InsertResult result : batches) {
                BitSet rows = result.duplicateRows();
                for (int row = rows.nextSetBit(0); row >= 0; row = rows.nextSetBit(row + 1)) {
                    json.writeNumber(before + row);
                }
                before += result.received();
            }
            json.writeEndArray();
            json.writeEndObject();
            json.writeRaw('\n');
        }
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
        Example known = removed;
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
        return sink.table();
    }

    @Override
    public long arrive() {
        return sink.arrive();
    }

    @Override
    public TableSchema schema() throws GuardException {
        return sink.schema();
    }

    @Override
    public TableSchema schemaAfter(long arrival) throws GuardException {
        return sink.schemaAfter(arrival);
    }

    @Override
    public boolean takesRowsAsKeys() {
        return sink.takesRowsAsKeys();
    }

    @Override
    public Optional<String> deleteFlagExcusing(String column) {
        return sink.deleteFlagExcusing(column);
    }

    @Override
    public boolean mustSeeEveryRow() {
        return listsDuplicates;
    }
}
