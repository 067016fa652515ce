package io.hapax.ingest;

import io.hapax.api.InsertResult;
import io.hapax.clickhouse.Request;
import io.hapax.rows.InsertFormat;
import io.hapax.sql.Sql;
import io.hapax.types.Column;
import io.hapax.types.ColumnType;
import io.hapax.types.ColumnType.Kind;
import io.hapax.types.TableSchema;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;

/**
 * Has ClickHouse parse rows that no scanner is certain of, and return them with their keys. Add the bodies, check them
 * with {@link #findMissingKeys}, and {@link #read} them. For one thread.
 */
final class Conversion implements Closeable {
    /** A Native commit takes one more query, which fewer rows do not make up for. */
    private static final int MIN_NATIVE_ROWS = 2000;

    private final InsertDriver driver;
    private final TableSchema schema;
    private final MissingKeys missingKeys;
    private final StagingTable staging;
    private final List<Map.Entry<InsertFormat, Request.Body>> added = new ArrayList<>();
    private long stagedRows;

    /** @param small whether the rows are few enough for ClickHouse's memory */
    Conversion(InsertDriver driver, TableSchema schema, List<String> columns, boolean small) throws IOException {
        this.driver = driver;
        this.schema = schema;
        this.missingKeys = new MissingKeys(driver.insert(), schema, columns, driver.ingest().volatility);
        this.staging = driver.newStagingTable(schema, small);
    }

    /** Whether {@link #findMissingKeys} may need the bodies a second time. */
    boolean mayReadTwice() {
        return missingKeys.mayNeedRows();
    }

    /**
     * Parses a body and returns its number of rows. One that ClickHouse refuses adds no rows.
     *
     * @param again writes the same bytes, for a second reading
     */
    long add(InsertFormat format, Request.Body body, Request.Body again) throws IOException {
        InsertFormat asMeant = driver.withSettings(format);
        OptionalLong written = staging.insert(asMeant, missingKeys.pins(), body);
        long rows = written.isPresent() ? written.getAsLong() : staging.count(List.of("1"))[0] - stagedRows;
        stagedRows += rows;
        added.add(Map.entry(asMeant, again));
        return rows;
    }

    MissingKeys findMissingKeys() throws IOException {
        missingKeys.find(staging, (other, further) -> {
            var pins = new HashMap<>(missingKeys.pins());
            pins.putAll(further);
            for (var body : added) {
                other.insert(body.getKey(), pins, body.getValue());
            }
        });
        return missingKeys;
    }

    /** All rows in their order, for {@link ConvertedRows}. */
    InputStream read() throws IOException {
        return staging.read(schema);
    }

    /** Whether the rows are many, and the Native scanner takes all their columns. */
    boolean suitsNative() {
        return stagedRows >= MIN_NATIVE_ROWS
                && !driver.insert().isUpsert()
                && schema.columns().stream()
                        .filter(Column::stored)
                        .allMatch(column -> column.insertedByDefault()
                                && !ColumnType.parse(column.type())
                                        .contains(type -> type.kind() == Kind.OPAQUE
                                                || type.kind() == Kind.DYNAMIC
                                                || type.kind() == Kind.JSON));
    }

    /** All rows in their order, with all stored columns. */
    InputStream readNative() throws IOException {
        return staging.readNative(schema);
    }

    /** Whether a row may not fit a buffer together with its key. */
    boolean hasOversizedRow() throws IOException {
        String size = "byteSize(" + Sql.identifiers(ConvertedRows.columns(schema)) + ")";
        return staging.count(List.of(size + " > " + Ingest.MAX_ROW_BYTES / 2))[0] > 0;
    }

    /** Has ClickHouse copy the rows into the table, as a direct insert would store them. */
    InsertResult storeUncounted() throws IOException {
        long rows = staging.count(List.of("1"))[0];
        InsertFormat format = driver.forConvertedRows().withSettings(new ConvertedRows(schema).remainder());
        staging.copyToTable(format);
        String warning = "Duplicates were not counted in the last " + rows + " rows, because one of them is too large";
        return InsertResult.of(rows, rows, new BitSet(), new BitSet(), List.of(warning));
    }

    @Override
    public void close() {
        staging.close();
    }
}
