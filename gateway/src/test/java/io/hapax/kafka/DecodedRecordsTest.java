package io.hapax.kafka;

import static io.hapax.kafka.TestSource.BROKER;
import static io.hapax.kafka.decode.TestRegistry.avro;
import static io.hapax.kafka.decode.TestRegistry.framed;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.kafka.decode.TestRegistry;
import io.hapax.testing.TestGateway;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericRecordBuilder;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.internals.RecordHeader;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Sources with fields, a registry or an envelope. JSON is written with single quotes here. */
class DecodedRecordsTest {
    private static final TestGateway GATEWAY = TestGateway.shared();
    private final String table = GATEWAY.engine().newDatabase() + ".t";

    private static byte[] json(String text) {
        return text == null ? null : text.replace('\'', '"').getBytes(UTF_8);
    }

    private static ProducerRecord<byte[], byte[]> record(
            TestSource source, String key, String value, Header... headers) {
        return new ProducerRecord<>(source.topic(), 0, json(key), json(value), List.of(headers));
    }

    private List<String> rows(String columns) {
        return GATEWAY.query("SELECT " + columns + " FROM " + table + " ORDER BY ALL FORMAT TSVRaw")
                .lines()
                .toList();
    }

    @Test
    void cloudEventsAreKeyedOnNestedFieldsAndHeadersAndTheirDeadLettersCanBeRetried() {
        GATEWAY.query("CREATE TABLE " + table
                + " (source String, id String, tenant String, units UInt8, k Nullable(String), topic String,"
                + " p UInt8, o UInt64, at DateTime64(3), headers Map(String, String)) ENGINE = MergeTree ORDER BY id");
        GATEWAY.guardWith(table, JsonObject.of("key", JsonArray.of("tenant", "source", "id")));
        try (var source = TestSource.into(GATEWAY, table, 1)) {
            long future = System.currentTimeMillis() + 60_000;
            var acme = new RecordHeader("tenant", json("ac'me"));
            BROKER.send(List.of(
                    new ProducerRecord<>(
                            source.topic(),
                            0,
                            future,
                            json("k\t1"),
                            json("{'source': 'a', 'id': '1', 'data': {'units': 5}}"),
                            List.of(acme)),
                    record(source, null, "{'source': 'a', 'id': '1', 'data': {'units': 6}}", acme),
                    record(source, null, "{'source': 'b', 'id': '1', 'data': {'units': 7}}", acme),
                    record(source, null, "{'source': 'a', 'id': '2', 'data': {'units': 8}}"),
                    record(
                            source,
                            "k",
                            "{'source': 'a', 'id': '3', 'data': {'units': 'many'}}",
                            acme,
                            new RecordHeader("none", null)),
                    record(source, "k", "{'source': 'a', 'id': ", acme),
                    record(source, "k", null)));
            var fields = JsonObject.of(
                    "tenant",
                    "_headers.tenant",
                    "units",
                    "data.units",
                    "k",
                    "_key",
                    "topic",
                    "_topic",
                    "p",
                    "_partition",
                    "o",
                    "_offset",
                    "at",
                    "_timestamp",
                    "headers",
                    "_headers");
            source.start(source.definition().put("fields", fields));
            JsonObject status = source.awaitDrained();
            assertThat(rows("source, id, tenant, units, k, topic = '" + source.topic() + "', p, o, headers"))
                    .containsExactly(
                            "a\t1\tac\"me\t5\tk\t1\t1\t0\t0\t{'tenant':'ac\"me'}",
                            "b\t1\tac\"me\t7\t\\N\t1\t0\t2\t{'tenant':'ac\"me'}");
            assertThat(rows("max(toUnixTimestamp64Milli(at))")).containsExactly(String.valueOf(future));
            assertThat(status.getLong("deadLetters")).isEqualTo(3);

            var listed = new JsonObject(source.admin("/dead-letters")
                    .parameter("limit", "2")
                    .get()
                    .orFail()
                    .text());
            assertThat(listed.getLong("total")).isEqualTo(3);
            assertThat(listed.getJsonArray("deadLetters")).hasSize(2);
            assertThat(listed.getJsonArray("deadLetters")
                            .getJsonObject(1)
                            .getJsonArray("headers")
                            .encode())
                    .isEqualTo("[{\"name\":\"tenant\",\"value\":\"ac\\\"me\"},{\"name\":\"none\",\"value\":\"\"}]");

            GATEWAY.query("ALTER TABLE " + table + " MODIFY COLUMN units String");
            var retried = new JsonObject(
                    source.admin("/dead-letters/retry").post("").orFail().text());
            assertThat(List.of(retried.getLong("stored"), retried.getLong("rejected")))
                    .containsExactly(1L, 2L);
            assertThat(retried.getString("reason")).contains("key column tenant");
            assertThat(rows("id, units, o, tenant")).hasSize(3).contains("3\tmany\t4\tac\"me");
            assertThat(source.deadLetters("offset")).containsExactly("3", "5");
        }
    }

    @Test
    void avroOfSeveralVersionsWaitsForTheRegistryAndCostsOneRequestForEachSchema() throws IOException {
        GATEWAY.query("CREATE TABLE " + table
                + " (id String, city String, at DateTime64(6, 'Asia/Tokyo'), x Float64, note String DEFAULT 'none')"
                + " ENGINE = MergeTree ORDER BY id");
        GATEWAY.guard(table, "id");
        String place = "{'type': 'record', 'name': 'Place', 'fields': [{'name': 'city', 'type': 'string'}]}"
                .replace('\'', '"');
        String event =
                ("{'type': 'record', 'name': 'Event', 'fields': [%s{'name': 'id', 'type': 'string'}, {'name': 'place', 'type': %s},"
                                + " {'name': 'x', 'type': 'double'}, {'name': 'at', 'type': {'type': 'long', 'logicalType': 'timestamp-micros'}}]}")
                        .replace('\'', '"');
        List<String> added = List.of("", "{\"name\": \"note\", \"type\": \"string\"}, ");
        try (var registry = new TestRegistry(false);
                var source = TestSource.into(GATEWAY, table, 1)) {
            registry.register("places/1", place);
            List<Integer> ids = added.stream()
                    .map(field -> registry.register("events", event.formatted(field, "\"Place\""), "places/1"))
                    .toList();
            var random = new Random(1);
            var records = new ArrayList<ProducerRecord<byte[], byte[]>>();
            long bits = 0;
            for (int n = 0; n < 300; n++) {
                Schema schema = new Schema.Parser().parse(event.formatted(added.get(n % 2), place));
                double x = random.nextGaussian() * Math.pow(10, random.nextInt(60) - 30);
                bits ^= Double.doubleToLongBits(x);
                var datum = new GenericRecordBuilder(schema)
                        .set("id", "e" + n)
                        .set(
                                "place",
                                new GenericRecordBuilder(
                                                schema.getField("place").schema())
                                        .set("city", "Zürich")
                                        .build())
                        .set("x", x)
                        .set("at", 1_700_000_000_000_001L);
                byte[] payload = avro(schema, (n % 2 == 0 ? datum : datum.set("note", "v2")).build());
                int id = ids.get(n % 2);
                records.add(
                        n == 1
                                ? new ProducerRecord<byte[], byte[]>(
                                        source.topic(),
                                        0,
                                        null,
                                        payload,
                                        List.of(new RecordHeader("__value_schema_id", TestRegistry.guidHeader(id))))
                                : new ProducerRecord<>(source.topic(), framed(id, payload)));
            }
            records.add(7, new ProducerRecord<>(source.topic(), framed(77, new byte[3])));
            BROKER.send(records);
            registry.setDown(true);
            source.start(source.definition(JsonObject.of("schema.registry.url", registry.url()))
                    .put("format", "AvroConfluent")
                    .put("fields", JsonObject.of("city", "place.city")));
            source.awaitState("retrying", "schema registry");
            registry.setDown(false);
            source.awaitDrained();
            assertThat(GATEWAY.query("SELECT city, at, note, count() FROM " + table + " GROUP BY ALL ORDER BY note")
                            .lines())
                    .containsExactly(
                            "Zürich\t2023-11-15 07:13:20.000001\tnone\t150",
                            "Zürich\t2023-11-15 07:13:20.000001\tv2\t150");
            // Only some rows take the default of note, so ClickHouse parses these floats, and older releases round
            // them.
            if (GATEWAY.engine().isAtLeast(26, 7)) {
                assertThat(rows("toInt64(groupBitXor(reinterpretAsUInt64(x)))")).containsExactly(String.valueOf(bits));
            }
            assertThat(source.deadLetters("offset, reason LIKE '%ids/77%'")).containsExactly("7\t1");
            assertThat(registry.reads())
                    .as("three schemas with a reference each, and the unknown one")
                    .isEqualTo(7);
        }
    }

    @Test
    void aTombstoneDeletesWhereTheKeyComesFromTheRecordsKey() {
        GATEWAY.query("CREATE TABLE " + table + " (k INT, v STRING NOT NULL, PRIMARY KEY (k) NOT ENFORCED)");
        try (var source = TestSource.into(GATEWAY, table, 1)) {
            BROKER.send(List.of(
                    record(source, "1", "{'v': 'a'}"),
                    record(source, "2", "{'v': 'b'}"),
                    record(source, "1", null),
                    record(source, null, null),
                    record(source, "2", null),
                    record(source, "2", "{'v': 'c'}")));
            source.start(source.definition().put("fields", JsonObject.of("k", "_key")));
            source.awaitDrained();
            assertThat(rows("k, v")).containsExactly("2\tc");
            assertThat(source.deadLetters("offset, is_tombstone")).containsExactly("3\ttrue");
            assertThat(source.admin("/dead-letters/retry").post("").text()).contains("would overwrite");
            GATEWAY.query("DROP TABLE " + table);
        }
    }

    @Test
    void debeziumsChangesApplyOnceAndARewindRevivesNothing() {
        GATEWAY.query("CREATE TABLE " + table
                + " (id INT, cost DECIMAL(9, 2) NOT NULL, at TIMESTAMP(6), body STRING, tags ARRAY<STRING>,"
                + " PRIMARY KEY (id) NOT ENFORCED)");
        String change = "{'op': '%s', 'before': %s, 'after': %s, 'source': {'lsn': %d, 'ts_ms': 5}}";
        String wrapper = "{'schema': {'fields': [{'field': 'after', 'fields': [{'field': 'body', 'type': 'bytes'},"
                + " {'field': 'at', 'name': 'io.debezium.time.Timestamp'},"
                + " {'field': 'cost', 'name': 'org.apache.kafka.connect.data.Decimal', 'parameters': {'scale': '1'}}]}]}, 'payload': %s}";
        String create2 = change.formatted("c", null, "{'id': 2, 'cost': '1.50'}", 110);
        try (var source = TestSource.into(GATEWAY, table, 1)) {
            BROKER.send(List.of(
                    record(
                            source,
                            "{'id': 1}",
                            change.formatted(
                                    "r",
                                    null,
                                    "{'id': 1, 'cost': 'BNI=', 'at': 1700000000000001, 'body': 'long', 'tags': ['x']}",
                                    100)),
                    record(
                            source,
                            "{'id': 1}",
                            change.formatted(
                                    "u",
                                    null,
                                    "{'id': 1, 'cost': '/w==', 'at': 1700000000000002, 'body': '__debezium_unavailable_value', 'tags': ['__debezium_unavailable_value']}",
                                    90)),
                    record(source, "{'id': 2}", create2),
                    record(source, "{'id': 2}", change.formatted("d", "{'id': 2}", null, 120)),
                    record(source, "{'id': 2}", null),
                    record(source, "{'id': 2}", create2),
                    record(
                            source,
                            "{'id': 3}",
                            wrapper.formatted(change.formatted(
                                    "c",
                                    null,
                                    "{'id': 3, 'cost': 'BNI=', 'at': 1700000000003, 'body': 'aGk=', 'tags': null}",
                                    130))),
                    record(source, "{'id': 4}", change.formatted("c", null, "{'id': 4, 'cost': 1}", 140)),
                    record(source, "{'schema': {}, 'payload': {'id': 4}}", null),
                    record(source, null, change.formatted("t", null, null, 150)),
                    record(source, "{'id': 5}", "{'id': 5}"),
                    record(
                            source,
                            "{'id': 6}",
                            change.formatted(
                                    "u", null, "{'id': 6, 'cost': 1, 'body': '__debezium_unavailable_value'}", 160))));
            source.start(source.definition().put("envelope", "debezium"));
            source.awaitDrained();
            String changes = "SELECT count() FROM " + table.replace(".t", ".`t$changelog`");
            String logged = GATEWAY.query(changes);
            source.rewind("start").orFail();
            source.awaitDrained();
            assertThat(rows("id, cost, at, body, tags"))
                    .containsExactly(
                            "1\t-0.01\t2023-11-14 22:13:20.000002\tlong\t['x']",
                            "3\t123.4\t2023-11-14 22:13:20.003000\thi\t[]");
            assertThat(GATEWAY.query(changes)).isEqualTo(logged);
            assertThat(source.deadLetters("offset, extract(reason, 'truncated|not a Debezium|body')"))
                    .containsExactly("9\ttruncated", "10\tnot a Debezium", "11\tbody");
            GATEWAY.query("DROP TABLE " + table);
        }
    }

    @Test
    @Tag("long")
    void aCompactedTopicGivesTheLatestRowsAndAnExpiredPartitionGivesNoDeadLetters() {
        GATEWAY.query("CREATE TABLE " + table
                + " (k INT, ds STRING, v INT, PRIMARY KEY (k, ds) NOT ENFORCED) PARTITIONED BY (ds)"
                + " WITH ('table.auto-partition.enabled' = 'true')");
        try (var source = TestSource.into(GATEWAY, table, 1)) {
            Map.of("cleanup.policy", "compact", "min.cleanable.dirty.ratio", "0", "segment.ms", "1")
                    .forEach((name, value) -> BROKER.configure(source.topic(), name, value));
            String key = "{'k': %d, 'ds': '%s'}";
            for (int v = 0; v < 30; v++) {
                BROKER.send(
                        List.of(record(source, key.formatted(v % 3, "22000101"), v == 29 ? null : "{'v': " + v + "}")));
            }
            TestSource.eventually(() -> {
                BROKER.send(List.of(record(source, key.formatted(1, "20000101"), "{'v': 0}")));
                assertThat(BROKER.firstSegment(source.topic()))
                        .content(ISO_8859_1)
                        .doesNotContain("{\"v\": 1}")
                        .contains("{\"v\": 27}");
            });
            source.start(source.definition().put("fields", JsonObject.of("k", "_key.k", "ds", "_key.ds")));
            source.awaitDrained();
            assertThat(rows("k, v")).containsExactly("0\t27", "1\t28");
            assertThat(source.deadLetters("reason")).isEmpty();
            GATEWAY.query("DROP TABLE " + table);
        }
    }

    @Test
    @Tag("long")
    void aDeadLetterTableOfFormat2KeepsItsRowsAndGainsHeaders() {
        GATEWAY.query("CREATE TABLE " + table + " (id String, n String) ENGINE = MergeTree ORDER BY id");
        GATEWAY.guard(table, "id");
        try (var source = TestSource.into(GATEWAY, table, 1)) {
            GATEWAY.query(
                    "CREATE TABLE " + table
                            + "_dead_letters (topic String, partition UInt32, offset UInt64, produced_at DateTime64(3, 'UTC'),"
                            + " key String, value String, reason String, source String, rejected_at DateTime('UTC') DEFAULT now())"
                            + " ENGINE = MergeTree ORDER BY (topic, partition, offset) COMMENT 'Kafka records that Hapax could not store'");
            GATEWAY.query(
                    "INSERT INTO %s_dead_letters VALUES ('old', 0, 5, 0, '', '{\"id\":\"a\"}', 'why', '%s', now())"
                            .formatted(table, source.topic()));
            GATEWAY.guardWith(
                    table + "_dead_letters",
                    JsonObject.of("key", JsonArray.of("topic", "partition", "offset", "produced_at")));
            BROKER.send(List.of(record(source, null, "{}", new RecordHeader("trace", json("7")))));
            source.start();
            source.awaitDrained();
            assertThat(source.deadLetters("headers")).containsExactly("[('trace','7')]");
            source.admin("/dead-letters/retry").post("").orFail();
            assertThat(rows("id")).containsExactly("a");
        }
    }
}
