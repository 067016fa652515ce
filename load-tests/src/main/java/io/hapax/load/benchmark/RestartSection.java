package io.hapax.load.benchmark;

import static io.hapax.load.report.Markdown.decimal;
import static io.hapax.load.report.Markdown.whole;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.load.rig.Endpoint;
import io.hapax.load.rig.Gateway;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/** The time from launching the gateway to its first answered insert. */
final class RestartSection {
    private static final TableName TABLE = new TableName("default", "restarted");

    private RestartSection() {}

    static void run(Bench bench) throws IOException, InterruptedException {
        Endpoint engine = bench.rig().engine();
        long keys = bench.scale().restartKeys();
        engine.query("CREATE TABLE %s (key String) ENGINE = MergeTree ORDER BY ()".formatted(TABLE));
        engine.query("INSERT INTO %s SELECT toString(generateUUIDv4()) FROM numbers(%d)".formatted(TABLE, keys));
        byte[] storedRow =
                engine.query("SELECT key FROM %s LIMIT 1".formatted(TABLE)).getBytes(UTF_8);

        bench.text().table(whole((double) keys) + " keys", "Seconds until an insert is answered");
        Path data = bench.rig().newDirectory("gateway");
        bench.text().add("First start, reading the table", decimal(secondsToServe(data, engine, storedRow)));
        bench.text().add("Restart with its files", decimal(secondsToServe(data, engine, storedRow)));
        double cold = secondsToServe(bench.rig().newDirectory("gateway"), engine, storedRow);
        bench.text().add("Restart without them", decimal(cold));

        Bench.checkEqual("The row count", engine.count(TABLE), keys);
        bench.target(
                "Restart without files, from ClickHouse",
                "3 million keys a second",
                decimal(keys / cold / 1e6) + " million",
                keys / cold >= 3e6);
    }

    private static double secondsToServe(Path data, Endpoint engine, byte[] row)
            throws IOException, InterruptedException {
        long began = System.nanoTime();
        try (var gateway = new Gateway(data, engine)) {
            gateway.guard(TABLE, List.of("key"));
            gateway.endpoint().send("POST", Endpoint.pathOf("INSERT INTO " + TABLE + " FORMAT TSV"), Map.of(), row);
            return (System.nanoTime() - began) / 1e9;
        }
    }
}
