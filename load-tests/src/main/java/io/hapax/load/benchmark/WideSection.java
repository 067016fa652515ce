package io.hapax.load.benchmark;

import static io.hapax.load.traffic.Workload.BATCH_ROWS;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.compress.Compression;
import io.hapax.load.micro.Sample;
import io.hapax.load.rig.Endpoint;
import io.hapax.load.traffic.Billing;
import io.hapax.load.traffic.BillingTable;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;

/** The comparison with a plain insert for other kinds of row, table, batch and client. */
final class WideSection {
    private WideSection() {}

    static void run(Bench bench) throws Exception {
        int batches = Math.max(2, bench.scale().batches() / 2);
        try (var gateway = bench.startGateway(bench.rig().engine())) {
            var source = BillingTable.withRows(bench.rig(), BATCH_ROWS);
            TablePair.beginTable(bench, "New JSON rows, unless it says otherwise");
            var tables = new TablePair(bench, gateway, Sample.BILLING, source, 0);
            tables.compare("10,000 rows a request", Billing.FORMAT, BATCH_ROWS, 4 * batches);
            tables.compare("1,000 rows a request", Billing.FORMAT, 1000, 4 * batches);
            byte[] json = tables.body(Billing.FORMAT, BATCH_ROWS);
            tables.compare(
                    "Fields in changing order", TablePair.posting(Billing.FORMAT, shuffled(json), BATCH_ROWS), batches);
            for (String encoding : List.of("gzip", "zstd")) {
                tables.compare("Compressed with " + encoding, compressed(json, encoding, batches / 2), batches / 2);
            }
            tables.compare(
                    "Java client",
                    (target, table) -> new JavaClients(target, table).jsonStreams(BATCH_ROWS),
                    batches / 2);
            tables.compare(
                    "JDBC batches, as Values",
                    (target, table) -> new JavaClients(target, table).preparedBatches(BATCH_ROWS),
                    batches / 2);
            if (OtherClients.hasNodeClient()) {
                tables.compare(
                        "Node client, a process for each request",
                        (target, table) -> new OtherClients(
                                        target,
                                        table,
                                        new Body(json.clone()),
                                        BATCH_ROWS,
                                        bench.rig().newDirectory("node"))
                                .node(),
                        2 + batches / 10);
            }
            tables.drop();

            for (Sample sample : Sample.values()) {
                if (sample != Sample.BILLING) {
                    tables = new TablePair(bench, gateway, sample, source, 0);
                    tables.compare(
                            sample.title(), Billing.FORMAT, BATCH_ROWS, sample.isCostly() ? 1 + batches / 5 : batches);
                    if (sample == Sample.PLAIN) {
                        compareClientProcesses(tables, 2 * batches);
                    }
                    tables.drop();
                }
            }
        }
    }

    private static void compareClientProcesses(TablePair tables, int batches) throws Exception {
        for (ClientProcess.Language language : ClientProcess.Language.values()) {
            if (language.isBuilt()) {
                tables.compare(
                        "5 columns, " + language.title,
                        (target, table) -> new ClientProcess(language, target, table, BATCH_ROWS),
                        batches);
            }
        }
    }

    /** No value of a billing row has a comma. */
    private static byte[] shuffled(byte[] json) {
        var random = new Random(1);
        var rows = new StringBuilder();
        new String(json, UTF_8).lines().forEach(row -> {
            var fields =
                    new ArrayList<>(List.of(row.substring(1, row.length() - 1).split(",", -1)));
            Collections.shuffle(fields, random);
            rows.append('{').append(String.join(",", fields)).append("}\n");
        });
        return rows.toString().getBytes(UTF_8);
    }

    /** Each client compresses beforehand all that it may get to send, warm-up included. */
    private static TablePair.Client compressed(byte[] json, String encoding, int requests) {
        return (target, table) -> {
            var body = new Body(json.clone());
            var bodies = new ArrayDeque<byte[]>();
            while (bodies.size() < 2 * requests) {
                bodies.add(Compression.encode(body.renewed(), encoding, false));
            }
            return () -> {
                target.send(
                        "POST",
                        Endpoint.insertPath(table, Billing.FORMAT),
                        Map.of("Content-Encoding", encoding),
                        bodies.remove());
                return BATCH_ROWS;
            };
        };
    }
}
