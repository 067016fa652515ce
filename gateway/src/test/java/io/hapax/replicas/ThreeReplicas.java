package io.hapax.replicas;

import static io.hapax.testing.GatewayCalls.patiently;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.hapax.embedded.PatchedChdb;
import io.hapax.store.server.Replica;
import io.hapax.testing.Capability;
import io.hapax.testing.Http;
import io.hapax.testing.Reply;
import io.hapax.testing.Usage;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.stream.IntStream;

/** Three real replicas that a test may stop and kill, and tables of {@link Usage} rows on them. */
final class ThreeReplicas implements AutoCloseable {
    final LocalReplicas servers;
    final List<URI> urls;

    /** Skips the test where chDB cannot be patched. */
    ThreeReplicas(Duration timeout) throws IOException, InterruptedException {
        assumeTrue(Capability.EMBEDDED.isPresent() && PatchedChdb.command().isPresent(), "Needs " + PatchedChdb.BUILD);
        servers = new LocalReplicas(1, 3, timeout);
        urls = servers.urls(0);
        servers.start(PatchedChdb.command().orElseThrow());
    }

    Http at(URI url) {
        return Http.to(url).as(servers.account().user(), servers.account().password());
    }

    Http on(int replica) {
        return at(urls.get(replica));
    }

    void onAll(String sql) {
        urls.forEach(url -> at(url).query(sql));
    }

    /** Creates the table {@code usage} in a new database, and returns its name. */
    String createTable(String moreColumns, String settings) {
        String database = TestCluster.newDatabaseName();
        onAll("CREATE DATABASE " + database + " ENGINE = Atomic");
        onAll(
                "CREATE TABLE %s.usage (id String, part UInt8, amount UInt64 %s) ENGINE = %s PARTITION BY part %% 2 ORDER BY amount %s"
                        .formatted(database, moreColumns, engine("", database + "/usage"), settings));
        return database + ".usage";
    }

    /** Adds a view that sums the table into {@code <table>_totals}. */
    void addView(String table) {
        onAll("CREATE TABLE %s_totals (part UInt8, metrics UInt64, amount UInt64) ENGINE = %s ORDER BY part"
                .formatted(table, engine("Summing", table + "_totals")));
        onAll("""
                CREATE MATERIALIZED VIEW %1$s_view TO %1$s_totals
                AS SELECT part, count() AS metrics, sum(amount) AS amount FROM %1$s GROUP BY part""".formatted(table));
    }

    private static String engine(String kind, String path) {
        return "Replicated%sMergeTree('/clickhouse/tables/%s', '{replica}')".formatted(kind, path);
    }

    void guard(URI gateway, String table) {
        patiently().until(() -> admin(gateway, table).put("{\"key\": [\"id\"]}").status() == 200);
    }

    Http admin(URI gateway, String table) {
        return at(gateway).path("/admin/tables/" + table);
    }

    Reply send(URI gateway, String table, boolean quorum, Collection<Integer> metrics) {
        return at(gateway)
                .parameter("insert_quorum", quorum ? "auto" : "0")
                .parameter("query", "INSERT INTO " + table + " FORMAT JSONEachRow")
                .post(Usage.rows(metrics));
    }

    /** The number of the replica that the table's newest epoch writes through. */
    int writtenThrough(String table, int asked) {
        on(asked).query("SYSTEM SYNC REPLICA hapax.owners LIGHTWEIGHT");
        String id = on(asked)
                .query("SELECT argMax(server, epoch) FROM hapax.owners WHERE database || '.' || table = '" + table
                        + "'");
        return IntStream.range(0, urls.size())
                .filter(replica -> Replica.idOf("replica-" + replica).equals(id))
                .findAny()
                .orElseThrow();
    }

    /** Waits until every replica has a session with Keeper, and all parts of the table. */
    void sync(String table) {
        for (URI url : urls) {
            patiently()
                    .until(() -> at(url).post("SYSTEM SYNC REPLICA " + table + " LIGHTWEIGHT")
                                    .status()
                            == 200);
        }
    }

    void syncAll() {
        on(0).query("SELECT format('`{}`.`{}`', database, table) FROM system.replicas FORMAT TSVRaw")
                .lines()
                .forEach(this::sync);
    }

    /** Every replica holds the metrics below that number, once each. */
    void assertExact(String table, int metrics) {
        sync(table);
        assertThat(urls)
                .extracting(url -> at(url).query("SELECT count(), uniqExact(id), max(amount) + 1 FROM " + table))
                .containsOnly(metrics + "\t" + metrics + "\t" + metrics);
    }

    boolean isViewExact(String table) {
        sync(table + "_totals");
        return on(0).query("SELECT sum(metrics), sum(amount) FROM " + table + "_totals")
                .equals(on(0).query("SELECT count(), sum(amount) FROM " + table));
    }

    @Override
    public void close() {
        servers.close();
    }
}
