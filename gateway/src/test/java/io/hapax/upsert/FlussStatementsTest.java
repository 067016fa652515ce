package io.hapax.upsert;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.GatewayCalls;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Partitions, the binlog, where a follower starts, and what a user may add to the storage. */
class FlussStatementsTest {
    private static final String PAIRS = "(k INT, v STRING, PRIMARY KEY (k) NOT ENFORCED)";

    @Test
    void partitionsAreAddedShownAndDropped() {
        Table table = Table.create(
                "(k INT, dt STRING, n TINYINT, v BIGINT, e STRING, PRIMARY KEY (k, dt, n) NOT ENFORCED) PARTITIONED BY (dt, n)"
                        + " WITH ('table.merge-engine' = 'aggregation', 'fields.v.agg' = 'sum', 'event-id.field' = 'e')");
        assertThat(table.query("SHOW PARTITIONS @")).isEmpty();
        table.query("ALTER TABLE @ ADD PARTITION (dt = 'it''s', n = -1)");
        table.query("ALTER TABLE @ ADD IF NOT EXISTS PARTITION (n = '-1', dt = 'it''s')");
        String insert = "INSERT INTO @ VALUES (1, 'a', 1, 10, 'x'), (1, 'a', 2, 20, 'y')";
        table.query(insert);

        table.assertRefuses("ALTER TABLE @ ADD PARTITION (dt = 'a', n = 1)", "exists");
        table.assertRefuses("ALTER TABLE @ ADD PARTITION (dt = 'a', n = 257)", "Int8");
        table.assertRefuses("ALTER TABLE @ DROP PARTITION (dt = 'a')", "[dt, n]");
        table.assertRefuses("ALTER TABLE @ DROP PARTITION (dt = 'b', n = 1)", "does not exist");
        table.assertRefuses("SHOW PARTITIONS @ PARTITION (k = 1)", "[dt, n]");
        assertThat(table.query("SHOW PARTITIONS @ FORMAT TSVRaw").lines())
                .containsExactly("dt=a/n=1", "dt=a/n=2", "dt=it's/n=-1");
        assertThat(table.query("SHOW PARTITIONS @ PARTITION (n = 2)")).isEqualTo("dt=a/n=2");
        assertThat(table.keysKnown()).isEqualTo(2);

        table.query("ALTER TABLE @ DROP PARTITION (dt = 'a', n = 1)");
        table.query("ALTER TABLE @ DROP PARTITION (dt = 'it''s', n = -1)");
        table.query("ALTER TABLE @ DROP IF EXISTS PARTITION (dt = 'a', n = 1)");
        assertThat(table.query("SHOW PARTITIONS @")).isEqualTo("dt=a/n=2");
        table.query(insert);
        assertThat(table.rows()).isEqualTo("(1,'a',1,10,'x'),(1,'a',2,20,'y')");
        Table.create(PAIRS).assertRefuses("SHOW PARTITIONS @", "not partitioned");
    }

    @Test
    void likeCopiesADefinitionWithOrWithoutItsOptions() {
        Table source = Table.create(PAIRS + " WITH ('table.merge-engine' = 'first_row', 'bucket.num' = '2')");
        source.query("INSERT INTO @ VALUES (7, 'stays here')");
        Table same = Table.unborn();
        Table bare = Table.unborn();

        same.query("CREATE TABLE @ WITH ('bucket.num' = '3') LIKE " + source.name());
        bare.query("CREATE TABLE @ LIKE " + source.name() + " (EXCLUDING OPTIONS)");
        List.of(same, bare).forEach(copy -> copy.query("INSERT INTO @ VALUES (1, 'first'), (1, 'last')"));

        assertThat(same.rows()).isEqualTo("(1,'first')");
        assertThat(same.query("SHOW CREATE TABLE @ FORMAT TSVRaw")).contains("'bucket.num' = '3'");
        assertThat(bare.rows()).isEqualTo("(1,'last')");
        Table.unborn().assertRefuses("CREATE TABLE @ LIKE system.one", "write AS");
    }

    @Test
    void theBinlogJoinsEachUpdate() {
        Table table = Table.create("(k INT, before STRING, a ARRAY<INT>, PRIMARY KEY (k) NOT ENFORCED)");
        table.query("INSERT INTO @ VALUES (1, 'apple', [1]), (1, 'banana', [])");
        table.query("DELETE FROM @ WHERE k = 1");

        assertThat(
                        table.query(
                                "SELECT _change_type, _log_offset, before, after.k, after.before FROM @$binlog ORDER BY _log_offset FORMAT Values"))
                .isEqualTo(
                        "('insert',0,(NULL,NULL,[]),1,'apple'),('update',1,(1,'apple',[1]),1,'banana'),('delete',3,(1,'banana',[]),NULL,NULL)");
    }

    private static JsonObject follow(Table table, String parameters) {
        return new JsonObject(table.follow(parameters).orFail().text());
    }

    private static List<String> changesIn(JsonObject page) {
        return page.getJsonArray("changes").stream()
                .map(JsonObject.class::cast)
                .map(change ->
                        change.getString("_change_type") + " " + change.getInteger("k") + " " + change.getString("v"))
                .toList();
    }

    @Test
    void aFollowerStartsAtTheEndOrAtATime() {
        Table table = Table.create(PAIRS);
        table.query("INSERT INTO @ VALUES (1, 'a'), (2, 'b')");
        long later = Long.parseLong(
                table.directly("SELECT toUnixTimestamp64Milli(max(_commit_timestamp)) + 1 FROM @$changelog"));
        GatewayCalls.patiently()
                .until(() -> Long.parseLong(table.directly("SELECT toUnixTimestamp64Milli(now64(3))")) > later);
        assertThat(follow(table, "from=latest"))
                .isEqualTo(JsonObject.of("changes", JsonArray.of(), "offsets", JsonArray.of(2)));
        table.query("INSERT INTO @ VALUES (3, 'c')");

        assertThat(changesIn(follow(table, "from=" + later))).containsExactly("+I 3 c");
        assertThat(changesIn(follow(table, "from=" + Instant.ofEpochMilli(later))))
                .containsExactly("+I 3 c");
        assertThat(changesIn(follow(table, "from=2999-01-01T00:00:00+02:00"))).isEmpty();
        assertThat(changesIn(follow(table, "from=earliest"))).hasSize(3);
        assertThat(changesIn(follow(table, "last=2"))).containsExactly("+I 2 b", "+I 3 c");
        assertThat(List.of("from=yesterday", "from=latest&offsets=0", "after=00", "offsets=0&after=x"))
                .allSatisfy(
                        bad -> assertThat(table.follow(bad).status()).as(bad).isEqualTo(400));
    }

    @Test
    void aSnapshotAndTheChangesAfterItGiveTheTableWhileItIsWritten() {
        Table table =
                Table.create("(s STRING, k INT, v STRING, PRIMARY KEY (s, k) NOT ENFORCED) WITH ('bucket.num' = '2')");
        var random = new Random(1);
        Runnable write = () -> table.query(random.ints(12, 0, 30)
                .mapToObj(k -> "('%d', %d, 'v%d', %d)".formatted(k % 3, k, random.nextInt(1000), random.nextInt(3) / 2))
                .collect(Collectors.joining(", ", "INSERT INTO @ (s, k, v, _deleted) VALUES ", "")));
        IntStream.range(0, 3).forEach(round -> write.run());
        String rows = "SELECT concat(k, ' ', v) FROM @";
        List<String> atTheStart = table.directly(rows).lines().toList();

        var copy = new ArrayList<String>();
        JsonObject page = follow(table, "from=full&limit=4");
        for (boolean more = true; more; page = follow(table, next(page))) {
            changesIn(page).forEach(change -> copy.add(change.substring("+I ".length())));
            write.run();
            more = page.containsKey("after");
        }
        assertThat(copy).hasSizeGreaterThan(8).containsExactlyInAnyOrderElementsOf(atTheStart);

        for (String change : changesIn(page)) {
            String row = change.substring("+I ".length());
            assertThat(change.startsWith("+") ? copy.add(row) : copy.remove(row))
                    .as(change)
                    .isTrue();
        }
        assertThat(copy)
                .containsExactlyInAnyOrderElementsOf(
                        table.directly(rows).lines().toList());
    }

    private static String next(JsonObject page) {
        return "offsets=" + page.getJsonArray("offsets").encode().replaceAll("[\\[\\]]", "")
                + (page.containsKey("after") ? "&limit=4&after=" + page.getString("after") : "");
    }

    @Test
    void skipIndexesCodecsAndProjectionsReachTheStorage() {
        Table table = Table.create("""
                (k INT, index INT CODEC(T64, ZSTD(3)), v STRING, INDEX small index TYPE minmax GRANULARITY 2, PRIMARY KEY (k) NOT ENFORCED)
                WITH ('table.log.format' = 'ARROW', 'lookup.async' = 'false', 'table.datalake.enabled' = 'false')""");
        table.query("INSERT INTO @ VALUES (1, 1, 'Old')");
        table.query("ALTER TABLE @ ADD INDEX words lower(v) TYPE bloom_filter(0.01)");
        table.query("ALTER TABLE @ ADD INDEX IF NOT EXISTS words k TYPE minmax");
        table.query("ALTER TABLE @ ADD PROJECTION by_v (SELECT k, v ORDER BY v)");
        table.query("ALTER TABLE @ MODIFY COLUMN v CODEC(ZSTD(5))");
        table.query("INSERT INTO @ VALUES (1, 2, 'New')");

        assertThat(table.directly("SHOW CREATE TABLE @$storage FORMAT TSVRaw"))
                .contains(
                        "CODEC(T64, ZSTD(3))",
                        "CODEC(ZSTD(5))",
                        "TYPE minmax GRANULARITY 2",
                        "INDEX words lower(v)",
                        "PROJECTION by_v");
        assertThat(table.query("SELECT count() FROM @ WHERE lower(v) = 'old' OR index = 1"))
                .isEqualTo("0");
        assertThat(table.query("SELECT count() FROM @ WHERE lower(v) = 'old'")).isEqualTo("0");
        assertThat(table.query("SELECT k FROM @ WHERE lower(v) = 'new' SETTINGS force_data_skipping_indices = 'words'"))
                .isEqualTo("1");
        assertThat(table.query("SELECT count() FROM @$changelog WHERE v = 'Old'"))
                .isEqualTo("2");
        table.assertRefuses("ALTER TABLE @ ADD INDEX words k TYPE minmax", "exists");
        table.assertRefuses("ALTER TABLE @ ADD INDEX i dictGet('d', 'a', k) TYPE minmax", "cannot hold dictGet");
        table.assertRefuses("ALTER TABLE @ SET ('index.i' = 'k TYPE minmax, k')", "cannot hold ,");
        table.assertRefuses("ALTER TABLE @ MODIFY COLUMN v CODEC(T64)", "T64");
        table.assertRefuses("ALTER TABLE @ SET ('table.datalake.enabled' = 'true')", "lakehouse");
        table.assertRefuses("ALTER TABLE @ SET ('table.replication.factor' = '3')", "only 1 replica");

        Table copy = Table.unborn();
        copy.query(table.query("SHOW CREATE TABLE @ FORMAT TSVRaw").replace("`" + table.table() + "`", copy.table()));
        assertThat(copy.directly("SHOW CREATE TABLE @$storage")).contains("INDEX words", "PROJECTION by_v", "ZSTD(5)");
        table.query("ALTER TABLE @ DROP INDEX words");
        table.query("ALTER TABLE @ DROP PROJECTION by_v");
        table.query("ALTER TABLE @ MODIFY COLUMN v REMOVE CODEC");
        assertThat(table.directly("SHOW CREATE TABLE @$storage")).doesNotContain("words", "by_v", "ZSTD(5)");
        assertThat(table.rows()).isEqualTo("(1,2,'New')");
    }
}
