package io.hapax.kafka;

import static io.hapax.kafka.TestSource.BROKER;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.TestGateway;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What becomes of single records. All cases share one table, which is emptied between them. */
class RecordsTest {
    private static final TestGateway GATEWAY = TestGateway.shared();
    private static String table;
    private TestSource source;

    @BeforeAll
    static void guardTable() {
        table = GATEWAY.engine().newDatabase() + ".events";
        GATEWAY.query("CREATE TABLE " + table + " (id String DEFAULT 'of-' || note, n UInt32, note String,"
                + " CONSTRAINT small CHECK n < 1000) ENGINE = MergeTree PARTITION BY n ORDER BY id");
        GATEWAY.guard(table, "id");
    }

    @AfterAll
    static void releaseTables() {
        GATEWAY.release(table);
        GATEWAY.admin(table + "_dead_letters").delete();
    }

    @BeforeEach
    void emptyTable() {
        GATEWAY.query("TRUNCATE TABLE " + table);
        source = TestSource.into(GATEWAY, table, 1);
    }

    @Test
    void aRejectedRecordIsKeptOnceWithItsPlaceAndHoldsUpNoOther() {
        BROKER.send(
                source.topic(),
                "{\"id\":\"a\",\"note\":\"first\"}",
                "{\"id\":\"b\"}{\"id\":\"bad\",\"n\":\"x\"}",
                "{\"id\":\"cut\",\"note\":\"",
                "\"}",
                "\uFEFF[{\"id\":\"c\"},{\"id\":\"d\"}]",
                "{\"id\":\"large\",\"n\":1000}",
                "",
                " \n",
                "{\"note\":\"e\",\"n\":1}",
                "{\"id\":\"of-e\",\"note\":\"later\"}",
                "{\"id\":\"" + "k".repeat(70_000) + "\"}");
        BROKER.send(List.of(new ProducerRecord<>(source.topic(), 0, new byte[] {1}, null)));
        source.start();
        assertThat(source.awaitDrained().getJsonObject("activity"))
                .isEqualTo(JsonObject.of("records", 12, "skipped", 3, "rejected", 5, "written", 4, "duplicates", 1));

        source.rewind("start").orFail();
        assertThat(drain()).containsExactly("a:first", "c:", "d:", "of-e:e");
        assertThat(
                        source.deadLetters(
                                "offset, partition, substring(value, 1, 12), if(reason LIKE '%64 KiB%', '64 KiB', extract(reason, 'Code: \\\\d+'))"))
                .containsExactly(
                        "1\t0\t{\"id\":\"b\"}{\"\tCode: 27",
                        "2\t0\t{\"id\":\"cut\",\tCode: 26",
                        "3\t0\t\"}\tCode: 27",
                        "5\t0\t{\"id\":\"large\tCode: 469",
                        "10\t0\t{\"id\":\"kkkkk\t64 KiB");
    }

    @Test
    void manyUnparsableRecordsCostOneFailedCommit() {
        BROKER.send(
                source.topic(),
                IntStream.range(0, 300)
                        .mapToObj(n -> "{\"id\":\"unseen-" + n + "\",\"n\":" + (n % 30 == 7 ? "\"x\"" : "1") + "}")
                        .toArray(String[]::new));
        long before = commits();
        source.start();
        assertThat(drain()).hasSize(290);
        assertThat(commits() - before).isEqualTo(2);
        assertThat(source.deadLetters("offset % 30")).hasSize(10).containsOnly("7");
    }

    private static long commits() {
        return GATEWAY.http()
                .path("/metrics")
                .get()
                .text()
                .lines()
                .filter(line -> line.startsWith("hapax_commit_seconds_count{table=\"" + table + "\"}"))
                .mapToLong(line -> Long.parseLong(line.substring(line.indexOf(' ') + 1)))
                .sum();
    }

    @Test
    void recordsThatSpanTooManyPartitionsTogetherAreStoredApart() {
        BROKER.send(
                source.topic(),
                IntStream.range(0, 102)
                        .mapToObj(n -> "{\"id\":\"" + n + "\",\"n\":" + n + "}")
                        .toArray(String[]::new));
        source.start();
        assertThat(drain()).hasSize(102);
    }

    @Test
    void noCsvRecordChangesHowAnotherIsRead() {
        BROKER.send(source.topic(), "a;\"open", "b;x\"", "id;note", "c;\"two\nlines\"\r\nd;\"\"\"\"", "e", "f;last");
        source.start(source.definition()
                .put("format", "CSV")
                .put("columns", JsonArray.of("id", "note"))
                .put("settings", JsonObject.of("format_csv_delimiter", ";")));
        assertThat(drain()).containsExactly("b:x\"", "c:two\\nlines", "d:\"", "f:last", "id:note");
        assertThat(source.deadLetters("offset")).containsExactly("0", "4");
    }

    @Test
    void aRecordWithoutAKeyIsADeadLetterAndAMarkIsNoPartOfOne() {
        BROKER.send(source.topic(), "\uFEFFa,1,x", ",1,", "b,1,x\n,,\n", "a,2,y", ",1,c");
        source.start(source.definition().put("format", "CSV").put("columns", JsonArray.of("id", "n", "note")));
        assertThat(drain()).containsExactly("a:x", "of-c:c");
        assertThat(source.deadLetters("offset, extract(reason, 'key column id.*at row (.)')"))
                .containsExactly("1\t1", "2\t2");
    }

    @Test
    void aRemovedKeyIsADeadLetterWithoutItsValueUntilARewindReloadsIt() {
        String counted = GATEWAY.engine().newDatabase() + ".counted";
        GATEWAY.query("CREATE TABLE " + counted + " (id String) ENGINE = MergeTree ORDER BY id");
        GATEWAY.query(
                "CREATE MATERIALIZED VIEW %1$s_total ENGINE = SummingMergeTree ORDER BY tuple()".formatted(counted)
                        + " AS SELECT count() AS n FROM " + counted);
        GATEWAY.guard(counted, "id");
        String delete = "DELETE FROM " + counted + " WHERE id = 'gone'";
        String ids = "SELECT id FROM " + counted + " ORDER BY id";
        try (var events = TestSource.into(GATEWAY, counted, 1)) {
            BROKER.send(events.topic(), "{\"id\":\"kept\"}", "{\"id\":\"gone\"}");
            events.start();
            events.awaitDrained();
            GATEWAY.query(delete);
            events.rewind("start").orFail();
            events.awaitDrained();
            assertThat(events.deadLetters("offset, length(value), reason LIKE '%reload%'"))
                    .containsExactly("1\t0\t1");
            assertThat(GATEWAY.query(ids)).isEqualTo("kept");

            events.admin("/rewind")
                    .post("{\"to\": \"start\", \"reload\": true}")
                    .orFail();
            events.awaitDrained();
            assertThat(GATEWAY.query(ids)).isEqualTo("gone\nkept");

            GATEWAY.query(delete);
            BROKER.send(events.topic(), "{\"id\":\"gone\"}");
            events.awaitDrained();
            assertThat(events.deadLetters("offset")).containsExactly("1", "2");
        }
    }

    @Test
    @Tag("long")
    void linesThatAreScannedTogetherNeverMergeOrSplit() {
        // Joined, the second and the third would read as one row, and the fourth makes up the number.
        BROKER.send(
                source.topic(),
                "{\"id\":\"a\"}",
                "{\"id\":\"open}",
                "{\",\"n\":1}",
                "{\"id\":\"b\"}{\"id\":\"c\"}",
                "{\"id\":\"d\",\"x\":{\"y\":1}",
                "{\"id\":\"e\"}\r\n");
        BROKER.send(
                source.topic(),
                IntStream.range(0, 200)
                        .mapToObj(n -> n % 10 == 3
                                ? "{\"note\":\"" + n + "\"}"
                                : n % 10 == 7 ? "{\"id\":x}" : "{\"id\":\"n" + n + "\"}")
                        .toArray(String[]::new));
        source.start();
        assertThat(drain()).hasSize(184).contains("a:", "b:", "c:", "e:", "of-193:193", "n199:");
        assertThat(source.deadLetters("offset")).hasSize(23).startsWith("1", "2", "4", "13");
    }

    @Test
    void valuesAreNeverEvaluatedOrCutOff() {
        BROKER.send(
                source.topic(),
                "('a',1,'x');",
                "('b',1,currentUser())",
                "('c',1,'x');('d',1,'x')",
                "('e',1,'open",
                "(DEFAULT,1,'f')");
        source.start(source.definition().put("format", "Values"));
        assertThat(drain()).containsExactly("a:x", "of-f:f");
        assertThat(source.deadLetters("offset")).containsExactly("1", "2", "3");
    }

    @Test
    void aPrimaryKeyTableFoldsEachEventOnceAndInOrder() {
        String totals = GATEWAY.engine().newDatabase() + ".totals";
        String create =
                "CREATE TABLE " + totals + " (k INT, n INT, note STRING, event STRING, PRIMARY KEY (k) NOT ENFORCED)"
                        + " WITH ('table.merge-engine' = 'aggregation', 'fields.n.agg' = 'sum'%s)";
        try (var events = TestSource.into(GATEWAY, totals, 1)) {
            GATEWAY.query(create.formatted(""));
            assertThat(events.admin("").put(events.definition().encode()).text())
                    .contains("would count twice");
            GATEWAY.query("DROP TABLE " + totals);
            GATEWAY.query(create.formatted(", 'event-id.field' = 'event'"));
            BROKER.send(
                    events.topic(),
                    "{\"k\":1,\"n\":1,\"note\":\"first\",\"event\":\"a\"}",
                    "{\"k\":1,\"n\":2,\"event\":\"b\"}",
                    "{\"n\":4,\"note\":\"no key\",\"event\":\"c\"}",
                    "{\"k\":1,\"n\":8,\"note\":\"no event\",\"event\":null}",
                    "{\"k\":1,\"n\":16,\"note\":\"last\",\"event\":\"d\"}");
            events.start();
            events.awaitDrained();
            events.rewind("start").orFail();
            events.awaitDrained();
            assertThat(GATEWAY.query("SELECT k, n, note FROM " + totals)).isEqualTo("1\t19\tlast");
            assertThat(events.deadLetters("offset")).containsExactly("2", "3");
            GATEWAY.query("DROP TABLE " + totals);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"RowBinary", "CSVWithNames", "Native", "Avro", "Parquet"})
    void eachRecordIsAFileOfItsFormat(String format) {
        var records = new ArrayList<byte[]>();
        for (String ids : List.of("['a', 'b']", "['cut']", "['b', 'c']")) {
            String select = "SELECT arrayJoin(" + ids + ") AS id, 1::UInt32 AS n, 'some text' AS note FORMAT " + format;
            byte[] whole = GATEWAY.engine().http().post(select).orFail().body();
            boolean hasTrailer = format.equals("Avro");
            records.add(ids.contains("cut") ? Arrays.copyOf(whole, whole.length - (hasTrailer ? 25 : 4)) : whole);
        }
        records.add("\"garbage, and more".getBytes(UTF_8));
        BROKER.sendBytes(source.topic(), records);
        source.start(source.definition().put("format", format));
        assertThat(drain()).containsExactly("a:some text", "b:some text", "c:some text");
        assertThat(source.deadLetters("offset")).containsExactly("1", "3");
    }

    /** Lets the source finish, deletes it, and returns the table's rows. */
    private List<String> drain() {
        source.awaitDrained();
        source.admin("").delete().orFail();
        return GATEWAY.query("SELECT id || ':' || note FROM " + table + " ORDER BY id")
                .lines()
                .toList();
    }
}
