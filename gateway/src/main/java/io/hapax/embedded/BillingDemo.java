package io.hapax.embedded;

import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.Request;
import io.hapax.store.server.Scripts;
import java.io.IOException;
import java.io.PrintWriter;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.UUID;
import java.util.stream.Collectors;

/** Sends the same redelivered metrics to two copies of the billing example, and compares their invoices. */
public record BillingDemo(ClickHouse gateway, PrintWriter out) {
    private static final int METRICS = 10_000;
    private static final int BATCH = 2_000;

    /** How many metrics of the batch before it each batch repeats. */
    private static final int OVERLAP = 400;

    private static final String GUARDED = "billing";
    private static final String PLAIN = "billing_plain";

    private record Metric(String json, BigDecimal amount) {}

    private record Invoice(long metrics, BigDecimal total) {}

    /** The caller must then guard {@code billing.usage}. */
    public void createTables() throws IOException {
        out.println("Creating the billing example twice, and guarding one copy on metric_id");
        for (String statement : Scripts.read("billing.sql").orElseThrow()) {
            query(statement);
            query(statement.replace(GUARDED, PLAIN));
        }
    }

    /** Returns whether the guarded table's invoice is right. */
    public boolean bill() throws IOException {
        List<Metric> metrics = metrics();
        out.printf(Locale.ROOT, "Sending %,d metrics to both, in batches that overlap%n", METRICS);
        for (int from = 0; from < METRICS; from += BATCH - OVERLAP) {
            send(metrics.subList(from, Math.min(from + BATCH, METRICS)));
        }
        out.println("Sending the whole history again, as after an outage");
        send(metrics);

        var truth = new Invoice(METRICS, metrics.stream().map(Metric::amount).reduce(BigDecimal.ZERO, BigDecimal::add));
        Invoice guarded = invoice(GUARDED);
        out.printf("%n%-16s %10s %16s%n", "", "metrics", "invoice total");
        print("True", truth, truth);
        print("Guarded table", guarded, truth);
        print("Plain table", invoice(PLAIN), truth);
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

    private void send(List<Metric> batch) throws IOException {
        String lines = batch.stream().map(Metric::json).collect(Collectors.joining("\n"));
        query("INSERT INTO " + GUARDED + ".usage FORMAT JSONEachRow\n" + lines);
        query("INSERT INTO " + PLAIN + ".usage FORMAT JSONEachRow\n" + lines);
    }

    private Invoice invoice(String database) throws IOException {
        String[] sums = query("SELECT sum(metrics), sum(amount) FROM " + database + ".invoices")
                .split("\t", -1);
        return new Invoice(Long.parseLong(sums[0]), new BigDecimal(sums[1]));
    }

    private void print(String label, Invoice invoice, Invoice truth) {
        BigDecimal excess = invoice.total.subtract(truth.total);
        out.printf(
                Locale.ROOT,
                "%-16s %,10d %,16.2f%s%n",
                label,
                invoice.metrics,
                invoice.total,
                excess.signum() == 0 ? "" : String.format(Locale.ROOT, "   off by %+,.2f", excess));
    }

    private String query(String sql) throws IOException {
        return gateway.text(Request.of(sql));
    }
}
