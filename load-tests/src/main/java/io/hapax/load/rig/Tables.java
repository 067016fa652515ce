package io.hapax.load.rig;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.hapax.rows.Batch;
import io.hapax.scan.Scan;
import io.hapax.scan.Scanners;
import io.hapax.sql.TableName;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.nio.file.Path;
import java.time.ZoneOffset;
import java.util.List;
import java.util.Map;

/** Reads schemas, and scans bodies that are wholly in memory. */
public final class Tables {
    private static final String SCHEMA_FILE = "schema.json";

    private record Saved(List<Column> columns, List<String> key) {}

    private Tables() {}

    /** The table must have ordinary columns only. */
    public static TableSchema schema(Endpoint clickHouse, TableName table, List<String> key)
            throws IOException, InterruptedException {
        List<Column> columns = clickHouse
                .query("DESCRIBE " + table.quoted() + " FORMAT TSVRaw")
                .lines()
                .map(line -> line.split("\t", -1))
                .map(fields -> Column.ordinary(fields[0], fields[1]))
                .toList();
        return new TableSchema(columns, key, ZoneOffset.UTC);
    }

    /** Leaves the schema in a directory, for a process that has no ClickHouse to ask. */
    public static void saveSchema(TableSchema schema, Path directory) throws IOException {
        new ObjectMapper()
                .writeValue(directory.resolve(SCHEMA_FILE).toFile(), new Saved(schema.columns(), schema.key()));
    }

    public static TableSchema loadSchema(Path directory) throws IOException {
        Saved saved =
                new ObjectMapper().readValue(directory.resolve(SCHEMA_FILE).toFile(), Saved.class);
        return new TableSchema(saved.columns, saved.key, ZoneOffset.UTC);
    }

    public static Batch scan(String format, TableSchema schema, List<String> columns, byte[] body) {
        Scan scan = Scanners.open(format, schema, columns, Map.of()).scan(body, 0, body.length, true);
        Batch batch = scan.batch();
        if (batch == null || scan.declined() != null) {
            throw new IllegalArgumentException(
                    "The " + format + " scanner stopped at byte " + scan.consumedTo() + ": " + scan.declined());
        }
        return batch;
    }
}
