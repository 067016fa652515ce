package io.hapax.load.micro;

import static java.util.stream.Collectors.joining;

import io.hapax.load.rig.Endpoint;
import io.hapax.load.rig.Tables;
import io.hapax.load.traffic.Billing;
import io.hapax.load.traffic.BillingTable;
import io.hapax.sql.TableName;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.util.List;
import java.util.stream.IntStream;

/**
 * A kind of row and table, derived from a table of billing rows. ClickHouse itself writes the bodies, in any format.
 * Every key holds {@link #MARKER}, so that overwriting those digits makes a body's keys new without knowing its format.
 */
public enum Sample {
    BILLING("Billing rows", "* REPLACE (%s AS metric_id)"),
    NARROW("2 columns", "%s AS metric_id, used_at"),
    PLAIN("5 columns", "%s AS metric_id, customer, used_at, meter, toFloat64(amount) AS cost"),
    WIDE("100 columns", "%s AS metric_id, used_at, " + manyColumns()),
    ESCAPED(
            "Escapes and non-ASCII text",
            "* REPLACE (%s AS metric_id, concat('\"Größe\"\\t東京/', resource, '\\n') AS resource)"),
    NESTED(
            "Floats, arrays and maps",
            "%s AS metric_id, used_at, toFloat64(amount) / 7 AS cost, [customer, resource] AS tags, map(meter, toUInt32(quantity), region, 1) AS counts"),
    UUID_KEY("A UUID key", "* REPLACE (toUUID(%s) AS metric_id)"),
    PARTITIONED(
            "24 partitions in each batch",
            "* REPLACE (%s AS metric_id, used_at - INTERVAL 2 * (cityHash64(resource) %% 12) MONTH AS used_at)");

    public static final String MARKER = "77777777";
    public static final List<String> SCANNED_FORMATS =
            List.of("JSONEachRow", "CSV", "TabSeparated", "Values", "RowBinary", "Native");

    private final String title;
    private final String columns;

    Sample(String title, String columns) {
        this.title = title;
        this.columns = columns.formatted("concat('" + MARKER + "', substring(source.metric_id, 9))");
    }

    private static String manyColumns() {
        List<String> kinds =
                List.of("customer", "used_at", "amount", "toUInt16(cityHash64(resource, %d))", "toString(meter)");
        return IntStream.range(2, 100)
                .mapToObj(i -> kinds.get(i % kinds.size()).formatted(i) + " AS column_" + i)
                .collect(joining(", "));
    }

    /** A table for one kind of row, and where its bodies come from. */
    public record Table(Endpoint engine, TableName name, TableSchema schema, String select) {
        public byte[] body(String format, int rows) throws IOException, InterruptedException {
            return engine.bytes("""
                    %s LIMIT %d SETTINGS max_threads = 1, output_format_parquet_compression_method = 'none',
                    output_format_parquet_write_checksums = 0 FORMAT %s""".formatted(select, rows, format));
        }

        /** As CREATE TABLE lists them. */
        public String columns() {
            return schema.columns().stream()
                    .map(column -> column.name() + " " + column.type())
                    .collect(joining(", "));
        }

        /** Adds rows with random keys, in a partition that no body has. */
        public void fill(long rows) throws IOException, InterruptedException {
            engine.query("INSERT INTO %s (metric_id) SELECT generateUUIDv4() FROM numbers(%d)".formatted(name, rows));
        }
    }

    public String title() {
        return title;
    }

    /** Whether a row costs many times what a billing row does. */
    public boolean isCostly() {
        return this == WIDE || this == PARTITIONED;
    }

    /** An empty table. The source must hold as many rows as any body is to have. */
    public Table create(BillingTable source, String table) throws IOException, InterruptedException {
        var name = new TableName(source.name().database(), table);
        // The source is sorted, and real batches are not.
        String select =
                "SELECT " + columns + " FROM " + source.name().quoted() + " AS source ORDER BY source.metric_id";
        String order = columns.startsWith("*") ? "(customer, used_at)" : "used_at";
        source.engine()
                .query("CREATE TABLE %s ENGINE = MergeTree PARTITION BY toYYYYMM(used_at) ORDER BY %s EMPTY AS %s"
                        .formatted(name.quoted(), order, select));
        return new Table(source.engine(), name, Tables.schema(source.engine(), name, Billing.KEY), select);
    }
}
