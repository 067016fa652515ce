package io.hapax.cli;

import io.hapax.clickhouse.Credentials;
import io.hapax.server.Gateway;
import io.hapax.server.GatewayOptions;
import io.hapax.store.server.Scripts;
import io.vertx.core.http.HttpMethod;
import java.io.IOException;
import java.io.PrintWriter;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Random;
import java.util.UUID;
import java.util.stream.Collectors;
import org.apache.commons.io.file.PathUtils;
import picocli.CommandLine.Command;

@Command(
        name = "demo",
        description =
                "Bills the same redelivered metrics through a guarded and a plain table, and compares the totals.")
final class Demo implements Task {
    private static final int METRICS = 10_000;
    private static final int BATCH = 2_000;

    /** How many metrics of the batch before it each batch repeats. */
    private static final int OVERLAP = 400;

    private static final String GUARDED = "billing";
    private static final String PLAIN = "billing_plain";

    private record Metric(String json, BigDecimal amount) {}

    private record Invoice(long metrics, BigDecimal total) {}

    @Override
    public int run(Terminal terminal) throws IOException {
        Path data = Files.createTempDirectory("hapax-demo");
        terminal.say("Starting an embedded ClickHouse and the gateway");
        try (var gateway = new Gateway(GatewayOptions.local(data, null));
                var client = new GatewayClient(
                        new GatewayOptions.Upstream(gateway.url(), new Credentials("default", ""), null))) {
            return bill(client, terminal.out()) ? Main.OK : Main.NOT_WELL;
        } finally {
            PathUtils.deleteDirectory(data);
        }
    }

    private static boolean bill(GatewayClient client, PrintWriter out) throws IOException {
        out.println("Creating the billing example twice, and guarding one copy on metric_id");
        for (String statement : Scripts.read("billing.sql").orElseThrow()) {
            client.query(statement);
            client.query(statement.replace(GUARDED, PLAIN));
        }
        client.call(HttpMethod.PUT, "/admin/tables/" + GUARDED + ".usage", Map.of("key", List.of("metric_id")));

        List<Metric> metrics = metrics();
        out.printf(Locale.ROOT, "Sending %,d metrics to both, in batches that overlap%n", METRICS);
        for (int from = 0; from < METRICS; from += BATCH - OVERLAP) {
            send(client, metrics.subList(from, Math.min(from + BATCH, METRICS)));
        }
        out.println("Sending the whole history again, as after an outage");
        send(client, metrics);

        var truth = new Invoice(METRICS, metrics.stream().map(Metric::amount).reduce(BigDecimal.ZERO, BigDecimal::add));
        Invoice guarded = invoice(client, GUARDED);
        out.printf("%n%-16s %10s %16s%n", "", "metrics", "invoice total");
        print(out, "True", truth, truth);
        print(out, "Guarded table", guarded, truth);
        print(out, "Plain table", invoice(client, PLAIN), truth);
        return guarded.total.compareTo(truth.total) == 0;
    }

    private static List<Metric> metrics() {
        var random = new Random(1);
        var metrics = new ArrayList<Metric>();
        for (int i = 0; i < METRICS; i++) {
            int quantity = 1 + random.nextInt(500);
            var price = new BigDecimal("0.01");
            BigDecimal amount = price.multiply(BigDecimal.valueOf(quantity));
            String json = String.format(
                    Locale.ROOT,
                    """
                    {"metric_id":"%s","customer":"customer-%02d","used_at":"2026-%02d-%02d 12:00:00","meter":"api_calls",\
                    "region":"eu-west-1","resource":"vm-%d","quantity":%d,"unit_price":%s,"amount":%s}""",
                    new UUID(random.nextLong(), random.nextLong()),
                    random.nextInt(50),
                    1 + random.nextInt(3),
                    1 + random.nextInt(28),
                    random.nextInt(1000),
                    quantity,
                    price,
                    amount);
            metrics.add(new Metric(json, amount));
        }
        return metrics;
    }

    private static void send(GatewayClient client, List<Metric> batch) throws IOException {
        String lines = batch.stream().map(Metric::json).collect(Collectors.joining("\n"));
        client.insert(GUARDED + ".usage", lines);
        client.insert(PLAIN + ".usage", lines);
    }

    private static Invoice invoice(GatewayClient client, String database) throws IOException {
        String[] sums = client.query("SELECT sum(metrics), sum(amount) FROM " + database + ".invoices")
                .split("\t", -1);
        return new Invoice(Long.parseLong(sums[0]), new BigDecimal(sums[1]));
    }

    private static void print(PrintWriter out, String label, Invoice invoice, Invoice truth) {
        BigDecimal excess = invoice.total.subtract(truth.total);
        out.printf(
                Locale.ROOT,
                "%-16s %,10d %,16.2f%s%n",
                label,
                invoice.metrics,
                invoice.total,
                excess.signum() == 0 ? "" : String.format(Locale.ROOT, "   off by %+,.2f", excess));
    }
}
