package io.hapax.load.benchmark;

import static io.hapax.load.report.Markdown.decimal;

import io.hapax.load.rig.Endpoint;
import io.hapax.sql.TableName;

/** 200 rows of one member each into an {@code rbm64} value of 100,000 members, against the same rows into a new value. */
record BitmapUpserts(Bench bench, Endpoint gateway, TableName table) {
    private static final int ROUNDS = 21;

    void run() throws Exception {
        gateway.query("""
                CREATE TABLE %s (k BIGINT, seen BYTES, PRIMARY KEY (k) NOT ENFORCED)
                WITH ('table.merge-engine' = 'aggregation', 'fields.seen.agg' = 'rbm64')""".formatted(table));
        gateway.query("INSERT INTO %s SELECT 0, groupBitmapState(number * 100) FROM numbers(100000)".formatted(table));
        var large = new double[ROUNDS];
        var fresh = new double[ROUNDS];
        for (int round = 0; round < ROUNDS; round++) {
            large[round] = millisToAdd(0, round);
            fresh[round] = millisToAdd(1 + round, round);
        }
        Bench.checkEqual(
                "The number of members",
                gateway.query("SELECT bitmapCardinality(seen) FROM " + table + " WHERE k = 0"),
                String.valueOf(100_000 + 200 * ROUNDS));
        bench.text()
                .paragraph(
                        "200 one-member rows take %s ms into an `rbm64` value of 100,000 members, and %s ms into a new one."
                                .formatted(decimal(Bench.median(large)), decimal(Bench.median(fresh))));
        bench.atMost("Rows into a large bitmap, against a new one", 10, Bench.median(large) / Bench.median(fresh));
    }

    private double millisToAdd(int key, int round) throws Exception {
        long began = System.nanoTime();
        gateway.query("INSERT INTO %s SELECT %d, bitmapBuild([toUInt64(number * 50000 + %d)]) FROM numbers(200)"
                .formatted(table, key, 1 + round));
        return (double) (System.nanoTime() - began) / 1e6;
    }
}
