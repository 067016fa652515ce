package io.hapax.load.benchmark;

import static io.hapax.load.report.Markdown.decimal;
import static io.hapax.load.report.Markdown.times;
import static io.hapax.load.report.Markdown.whole;

import io.hapax.load.rig.Cpu;
import io.hapax.load.rig.Endpoint;
import io.hapax.sql.TableName;
import io.vertx.core.json.JsonObject;
import java.util.List;

/** Queries on a primary-key table, against FINAL on a ReplacingMergeTree that was sent the same batches. */
record UpsertReads(Bench bench, TableName table, TableName plain) {
    private static final int ROUNDS = 3;
    private static final int QUERIES_PER_ROUND = 10;

    private static final List<String> SCANS = List.of(
            "SELECT sum(amount) FROM %s",
            "SELECT shop, sum(amount) FROM %s GROUP BY shop ORDER BY shop", "SELECT sum(cityHash64(*)) FROM %s");

    private static final String FIRST_ROWS = "SELECT * FROM %s ORDER BY id LIMIT 10";

    void run() throws Exception {
        bench.text().table("Query", "CPU, ms", "With `FINAL`", "Ratio", "Rows read", "With `FINAL`");
        double worst = 0;
        for (String query : SCANS) {
            worst = Math.max(worst, compare(query));
        }
        bench.atMost("CPU of a scan of a primary-key table, against `FINAL`", 1.1, worst);
        var unused = compare(FIRST_ROWS);
        long read = rowsRead(FIRST_ROWS.formatted(table));
        long stored = rowsRead(SCANS.get(0).formatted(table));
        bench.target(
                "`ORDER BY key LIMIT 10` on it",
                "a few granules",
                whole((double) read) + " of " + whole((double) stored) + " rows",
                read <= 10 * 8192);
    }

    /** Returns the ratio of their CPU. The two take turns, so that a change in the machine's speed hits both. */
    private double compare(String query) throws Exception {
        Endpoint engine = bench.rig().engine();
        List<String> both = List.of(query.formatted(table), query.formatted(plain + " FINAL"));
        Bench.checkEqual("The answer to " + query, engine.query(both.get(0)), engine.query(both.get(1)));
        Cpu cpu = bench.rig().engineCpu();
        var millis = new double[both.size()];
        for (int turn = 0; turn < ROUNDS * both.size(); turn++) {
            long before = cpu.nanosWhenIdle();
            for (int repeat = 0; repeat < QUERIES_PER_ROUND; repeat++) {
                engine.query(both.get(turn % 2));
            }
            millis[turn % 2] += (double) (cpu.nanos() - before) / 1e6 / ROUNDS / QUERIES_PER_ROUND;
        }
        bench.add(
                "`" + query.formatted("t") + "`",
                decimal(millis[0]),
                decimal(millis[1]),
                times(millis[0] / millis[1]),
                whole((double) rowsRead(both.get(0))),
                whole((double) rowsRead(both.get(1))));
        return millis[0] / millis[1];
    }

    private long rowsRead(String query) throws Exception {
        return new JsonObject(bench.rig().engine().query(query + " FORMAT JSON"))
                .getJsonObject("statistics")
                .getLong("rows_read");
    }
}
