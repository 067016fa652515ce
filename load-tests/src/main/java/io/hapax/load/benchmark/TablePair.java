package io.hapax.load.benchmark;

import static io.hapax.load.report.Markdown.times;
import static io.hapax.load.report.Markdown.whole;

import io.hapax.load.micro.Sample;
import io.hapax.load.rig.Cpu;
import io.hapax.load.rig.Endpoint;
import io.hapax.load.rig.Gateway;
import io.hapax.load.traffic.Billing;
import io.hapax.load.traffic.BillingTable;
import io.hapax.load.traffic.Outcome;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;

/** Two equal tables, one of them guarded, that are sent the same kind of inserts in turn. */
final class TablePair {
    static final int CLIENTS = 2;

    /** Makes one client, whose every request has new keys. */
    interface Client {
        Sender open(Endpoint target, TableName table) throws Exception;
    }

    record Result(Cost plain, Cost hapax) {
        double speed() {
            return hapax.rowsPerSecond() / plain.rowsPerSecond();
        }

        double engineCpu() {
            return hapax.engineNanos() / plain.engineNanos();
        }

        /** Adds a line to the table that {@link TablePair#beginTable} began. */
        void report(Bench bench, String title) {
            bench.add(
                    title,
                    whole(plain.rowsPerSecond()),
                    times(speed()),
                    times(engineCpu()),
                    whole(hapax.serviceNanos()));
        }
    }

    private final Bench bench;
    private final Gateway gateway;
    private final Sample.Table plain;
    private final Sample.Table guarded;

    /** @param storedKeys how many rows each table starts with, in a partition of their own */
    TablePair(Bench bench, Gateway gateway, Sample sample, BillingTable source, long storedKeys)
            throws IOException, InterruptedException {
        this.bench = bench;
        this.gateway = gateway;
        this.plain = sample.create(source, bench.rig().newName("plain"));
        this.guarded = sample.create(source, bench.rig().newName("guarded"));
        plain.fill(storedKeys);
        guarded.fill(storedKeys);
        gateway.guard(guarded.name(), Billing.KEY);
    }

    byte[] body(String format, int rows) throws IOException, InterruptedException {
        return plain.body(format, rows);
    }

    void compare(String title, String format, int rows, int requests) throws Exception {
        compare(title, posting(format, body(format, rows), rows), requests);
    }

    void sendToGuarded(String format, int rows, int requests) throws Exception {
        Sender client = posting(format, body(format, rows), rows).open(gateway.endpoint(), guarded.name());
        var unused = Cost.send(List.of(client), requests);
    }

    static Client posting(String format, byte[] rows, int count) {
        return (target, table) -> {
            var body = new Body(rows.clone());
            return () -> {
                target.send("POST", Endpoint.insertPath(table, format), Map.of(), body.renewed());
                return count;
            };
        };
    }

    void compare(String title, Client client, int requests) throws Exception {
        measure(client, requests).report(bench, title);
    }

    Result measure(Client client, int requests) throws Exception {
        return new Result(
                measure(bench.rig().engine(), plain.name(), client, requests),
                measure(gateway.endpoint(), guarded.name(), client, requests));
    }

    static void beginTable(Bench bench, String heading) {
        bench.text().table(heading, "Plain, rows/s", "Hapax", "ClickHouse's CPU", "Gateway, ns/row");
    }

    private Cost measure(Endpoint target, TableName table, Client client, int requests) throws Exception {
        var clients = new ArrayList<Sender>();
        for (int i = 0; i < CLIENTS; i++) {
            clients.add(client.open(target, table));
        }
        long before = bench.rig().engine().count(table);

        Callable<Outcome> inserts = () -> Cost.warmUpAndSend(clients, requests);
        Cost cost = table.equals(plain.name())
                ? Cost.of(bench.rig().engineCpu(), Cpu.NONE, inserts)
                : bench.cost(gateway, inserts);
        clients.forEach(Sender::close);
        Bench.checkEqual("The rows added to " + table, bench.rig().engine().count(table) - before, cost.rows());
        return cost;
    }

    void drop() throws IOException, InterruptedException {
        gateway.release(guarded.name());
        for (Sample.Table table : List.of(plain, guarded)) {
            bench.rig().engine().query("DROP TABLE " + table.name() + " SYNC");
        }
    }
}
