package io.hapax.testing;

import static org.assertj.core.api.Assertions.assertThat;

import io.vertx.core.json.JsonObject;
import java.util.Collection;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * A table of metrics in three partitions with a summing view, in a database of its own. Metric {@code n} has the id
 * {@code m-n} and the amount {@code n}.
 */
public record Usage(TestEngine engine, String database) {
    public static Usage create(TestEngine engine) {
        var usage = new Usage(engine, engine.newDatabase());
        usage.createTable();
        engine.query("CREATE MATERIALIZED VIEW " + usage.view() + " ENGINE = SummingMergeTree ORDER BY part"
                + " AS SELECT part, count() AS metrics, sum(amount) AS amount FROM " + usage.table()
                + " GROUP BY part");
        return usage;
    }

    /** Without the view. */
    public void createTable() {
        engine.query("CREATE TABLE " + table()
                + " (id String, part UInt8, amount UInt64) ENGINE = MergeTree PARTITION BY part ORDER BY amount");
    }

    public static Usage guardedBy(GatewayCalls gateway) {
        Usage usage = create(gateway.engine());
        gateway.guard(usage.table(), "id");
        return usage;
    }

    public static List<Integer> range(int from, int to) {
        return IntStream.range(from, to).boxed().toList();
    }

    public static String rows(Collection<Integer> metrics) {
        return metrics.stream().map(metric -> row(metric, metric % 3)).collect(Collectors.joining());
    }

    public static String row(int metric, int partition) {
        return "{\"id\":\"m-" + metric + "\",\"part\":" + partition + ",\"amount\":" + metric + "}\n";
    }

    public String table() {
        return database + ".usage";
    }

    public String view() {
        return database + ".totals";
    }

    /** Whether a gateway stores rows in the table with this request, and does not just check a client's rights. */
    public boolean isCommit(Message request) {
        return request.line().contains("insert_deduplication_token")
                && request.line().contains("`" + database + "`");
    }

    public Reply send(GatewayCalls gateway, Collection<Integer> metrics) {
        return gateway.insert(table(), "JSONEachRow", rows(metrics));
    }

    /** Sends the metrics, which must succeed, and returns how many were written. */
    public int store(GatewayCalls gateway, Collection<Integer> metrics) {
        JsonObject summary = GatewayCalls.summary(send(gateway, metrics));
        assertThat(summary.getInteger("written") + summary.getInteger("duplicates"))
                .isEqualTo(summary.getInteger("received"))
                .isEqualTo(metrics.size());
        return summary.getInteger("written");
    }

    public void storeDirectly(Collection<Integer> metrics) {
        engine.query("INSERT INTO " + table() + " FORMAT JSONEachRow\n" + rows(metrics));
    }

    /** One element for each row, in ascending order. */
    public List<Integer> stored() {
        return engine.query("SELECT amount FROM " + table() + " ORDER BY amount")
                .lines()
                .map(Integer::valueOf)
                .toList();
    }

    public void assertViewEqualsTable() {
        assertThat(engine.query("SELECT sum(metrics), sum(amount) FROM " + view()))
                .isEqualTo(engine.query("SELECT count(), sum(amount) FROM " + table()));
    }
}
