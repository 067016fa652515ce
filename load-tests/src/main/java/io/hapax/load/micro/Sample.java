package io.hapax.load.micro;

import io.hapax.load.rig.Endpoint;
import io.hapax.load.rig.Tables;
import io.hapax.load.traffic.Billing;
import io.hapax.load.traffic.BillingTable;
import io.hapax.sql.TableName;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * A kind of row, derived from a table of billing rows. ClickHouse itself writes the bodies, in any format. Every key
 * holds {@link #MARKER}, so that overwriting those digits makes a body's keys new without knowing its format.
 */
public enum Sample {
    BILLING("billing rows", "* REPLACE (%s AS metric_id)"),
    NARROW("2 columns", "%s AS metric_id, amount"),
    WIDE("100 columns", "%s AS metric_id, " + manyColumns()),
    UUID_KEY("UUID", "* REPLACE (toUUID(%s) AS metric_id)"),
    NUMBER_KEY("UInt64", "* REPLACE (toUInt64(left(%s, 8)) * 100000000 + rowNumberInAllBlocks() AS metric_id)"),
    VARYING_KEY("String of 20 to 36 bytes", "* REPLACE (left(%s, 20 + cityHash64(resource) %% 17) AS metric_id)"),
    COMPOSITE_KEY("(String, DateTime, String)", "* REPLACE (%s AS metric_id)");

    public static final String MARKER = "77777777";

    public static final List<String> SCANNED_FORMATS =
            List.of("JSONEachRow", "JSONCompactEachRow", "CSV", "TabSeparated", "Values", "RowBinary", "Native");

    private final String title;
    private final String columns;

    Sample(String title, String columns) {
        this.title = title;
        this.columns = columns.formatted("concat('" + MARKER + "', substring(source.metric_id, 9))");
    }

    private static String manyColumns() {
        List<String> kinds =
                List.of("customer", "used_at", "amount", "toUInt16(cityHash64(resource, %d))", "toString(meter)");
        return IntStream.range(1, 100)
                .mapToObj(i -> kinds.get(i % kinds.size()).formatted(i) + " AS column_" + i)
                .collect(Collectors.joining(", "));
    }

    /** An empty table for one kind of row, and where its bodies come from. */
    public record Table(Endpoint engine, TableName name, TableSchema schema, String select) {
        public byte[] body(String format, int rows) throws IOException, InterruptedException {
            return engine.bytes("""
                    %s LIMIT %d SETTINGS max_threads = 1, output_format_parquet_compression_method = 'none',
                    output_format_parquet_write_checksums = 0 FORMAT %s""".formatted(select, rows, format));
        }
    }

    public String title() {
        return title;
    }

    /** The source must hold as many rows as any body is to have. */
    public Table create(BillingTable source) throws IOException, InterruptedException {
        var name = new TableName(source.name().database(), name().toLowerCase(Locale.ROOT));
        String select = "SELECT " + columns + " FROM " + source.name().quoted() + " AS source";
        source.engine().query("CREATE TABLE " + name.quoted() + " ENGINE = MergeTree ORDER BY () EMPTY AS " + select);
        List<String> key = this == COMPOSITE_KEY ? List.of("customer", "used_at", "metric_id") : Billing.KEY;
        return new Table(source.engine(), name, Tables.schema(source.engine(), name, key), select);
    }
}
