package io.hapax.kafka.decode;

import static io.hapax.kafka.decode.TestRegistry.avro;
import static io.hapax.kafka.decode.TestRegistry.framed;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.hapax.ingest.Records;
import io.hapax.sql.TableName;
import io.hapax.store.upsert.DeletedRows;
import io.hapax.types.Column;
import io.hapax.upsert.merge.Declaration;
import io.hapax.upsert.merge.UpsertSchema;
import java.io.IOException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Stream;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericRecordBuilder;
import org.apache.avro.util.RandomData;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.internals.RecordHeader;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

class RowDecoderTest {
    private static final Schema ALL_KINDS = new Schema.Parser().parse("""
            {"type": "record", "name": "All", "fields": [
              {"name": "b", "type": "boolean"}, {"name": "i", "type": "int"}, {"name": "f", "type": "float"},
              {"name": "d", "type": "double"}, {"name": "y", "type": "bytes"}, {"name": "n", "type": "null"},
              {"name": "x", "type": {"type": "fixed", "name": "X", "size": 3}},
              {"name": "e", "type": {"type": "enum", "name": "E", "symbols": ["A", "B"]}},
              {"name": "m", "type": {"type": "map", "values": {"type": "array", "items": ["null", "long"]}}},
              {"name": "r", "type": {"type": "record", "name": "R", "fields": [{"name": "s", "type": "string"}]}},
              {"name": "last", "type": "long"}]}""");

    private static TestRegistry registry;

    @BeforeAll
    static void startRegistry() throws IOException {
        registry = new TestRegistry(true);
    }

    @AfterAll
    static void stopRegistry() {
        registry.close();
    }

    private static Decoding decoding(Encoding encoding, Map<String, String> fields) {
        return new Decoding(
                encoding,
                fields,
                new SchemaRegistry(List.of(URI.create(registry.url())), TestRegistry.LOGIN, null),
                "");
    }

    /** Each column is its name, a space and its type. */
    private static List<Column> columns(String... columns) {
        return Stream.of(columns)
                .map(column -> Column.ordinary(column.split(" ", 2)[0], column.split(" ", 2)[1]))
                .toList();
    }

    private static RowDecoder events(Encoding encoding, Map<String, String> fields, String... columns) {
        return RowDecoder.ofEvents(decoding(encoding, fields), columns(columns));
    }

    private static String decode(RowDecoder decoder, byte[] key, byte[] value, Header... headers) throws IOException {
        var record = new SourceRecord(
                new TopicPartition("t", 2), 7, 1_700_000_000_123L, key, List.of(headers), value == null, null);
        var rows = new Records(0);
        decoder.decode(record, value, 0, value == null ? 0 : value.length, rows);
        return new String(rows.bytes(), 0, rows.sizeBytes(), UTF_8).strip().replace('"', '\'');
    }

    private static byte[] json(String text) {
        return text.replace('\'', '"').getBytes(UTF_8);
    }

    @Test
    void pathsReachNestedAndDottedNamesInEveryObjectOfARecord() throws IOException {
        var decoder = events(
                Encoding.JSON,
                Map.of("id", "data.id", "all", "data", "method", "data.`http.method`", "who", "_key.user.name"),
                "id String",
                "all String",
                "method String",
                "who String",
                "top Int8");
        assertThat(
                        decode(
                                decoder,
                                json("{'schema': {}, 'payload': {'user': {'name': 'ann'}}}"),
                                json(
                                        "\uFEFF [{'id': 1, 'd\\u0061ta' : {'id': 'a', 'http.method': 'GET'}, 'top': 1},\r\n{'data': null}]")))
                .isEqualTo(
                        "{'id':'a','all':{'id': 'a', 'http.method': 'GET'},'method':'GET','who':'ann','top':1}\n{'all':null,'who':'ann'}");
    }

    @Test
    void malformedJsonAndPathsAreRefused() {
        var decoder = events(Encoding.JSON, Map.of("id", "data.id"), "id String");
        for (String value : List.of(
                "{'data': {'id': 'a'}", "{'data': [}]}", "[{},", "'text'", "{} x", "{'a':" + "[".repeat(99_999))) {
            assertThatThrownBy(() -> decode(decoder, null, json(value))).isInstanceOf(BadRecordException.class);
        }
        for (String field : List.of("", "a..b", ".a", "a.", "`a", "a`b`", "_offset.x")) {
            assertThatThrownBy(() -> Decoding.checkField(field)).isInstanceOf(IllegalArgumentException.class);
        }
    }

    @Test
    void avrosLogicalTypesBecomeTextUnlessTheColumnIsAnInteger() throws IOException {
        var schema = new Schema.Parser().parse("""
                {"type": "record", "name": "L", "fields": [
                  {"name": "day", "type": {"type": "int", "logicalType": "date"}},
                  {"name": "time", "type": {"type": "long", "logicalType": "time-micros"}},
                  {"name": "at", "type": ["null", {"type": "long", "logicalType": "timestamp-millis"}]},
                  {"name": "local", "type": {"type": "long", "logicalType": "local-timestamp-nanos"}},
                  {"name": "cost", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 3}},
                  {"name": "id", "type": {"type": "fixed", "name": "U", "size": 16, "logicalType": "uuid"}},
                  {"name": "odd", "type": "double"}]}""");
        var datum = new GenericRecordBuilder(schema)
                .set("day", -1)
                .set("time", 3_723_000_004L)
                .set("at", -1L)
                .set("local", 1_700_000_000_000_000_009L)
                .set("cost", ByteBuffer.wrap(new byte[] {-1, 0}))
                .set(
                        "id",
                        new GenericData.Fixed(
                                schema.getField("id").schema(),
                                HexFormat.of().parseHex("000102030405060708090a0b0c0d0e0f")))
                .set("odd", Double.NEGATIVE_INFINITY)
                .build();
        var decoder = events(
                Encoding.AVRO_CONFLUENT,
                Map.of("millis", "at"),
                "day Date32",
                "time String",
                "at DateTime64(3)",
                "millis Int64",
                "local DateTime64(9)",
                "cost Decimal(9, 3)",
                "id UUID",
                "odd Float64");
        assertThat(decode(decoder, null, framed(registry.register("l", schema.toString()), avro(schema, datum))))
                .isEqualTo(
                        "{'day':'1969-12-31','time':'01:02:03.000004','at':'1969-12-31 23:59:59.999Z','millis':-1,"
                                + "'local':'2023-11-14 22:13:20.000000009','cost':-0.256,'id':'00010203-0405-0607-0809-0a0b0c0d0e0f','odd':'-Infinity'}");
    }

    @Test
    void randomAvroIsReadAsAvrosOwnWriterMeantItAndDamageIsAlwaysTheRecordsFault() throws IOException {
        int id = registry.register("all", ALL_KINDS.toString());
        var skipping = events(Encoding.AVRO_CONFLUENT, Map.of("s", "r.s"), "last Int64", "s String");
        var whole = events(
                Encoding.AVRO_CONFLUENT,
                Map.of(),
                ALL_KINDS.getFields().stream()
                        .map(field -> field.name() + " String")
                        .toArray(String[]::new));
        var random = new Random(1);
        int refused = 0;
        for (Object datum : new RandomData(ALL_KINDS, 300, 1)) {
            var expected = (GenericData.Record) datum;
            byte[] value = framed(id, avro(ALL_KINDS, datum));
            assertThat(decode(skipping, null, value))
                    .isEqualTo(
                            "{'last':%s,'s':'%s'}",
                            expected.get("last"), ((GenericData.Record) expected.get("r")).get("s"));
            assertThat(decode(whole, null, value))
                    .startsWith("{'b':%s,'i':%s,".formatted(expected.get("b"), expected.get("i")))
                    .endsWith("'last':%s}".formatted(expected.get("last")));
            assertThatThrownBy(() -> decode(whole, null, Arrays.copyOf(value, value.length - 1)))
                    .isInstanceOf(BadRecordException.class);
            for (int flip = 0; flip < 10; flip++) {
                value[5 + random.nextInt(value.length - 5)] = (byte) random.nextInt();
                try {
                    decode(flip % 2 == 0 ? whole : skipping, null, value);
                } catch (BadRecordException damaged) {
                    refused++;
                }
            }
        }
        assertThat(refused).isGreaterThan(1000);
    }

    @Test
    void avroPastALimitIsRefusedWhetherItIsWantedOrSkipped() {
        int nulls = registry.register("nulls", """
                {"type": "record", "name": "N", "fields": [{"name": "a", "type": {"type": "array", "items": "null"}}]}""");
        int chain = registry.register("chain", """
                {"type": "record", "name": "C", "fields": [{"name": "a", "type": ["null", "C"]}]}""");
        int large = registry.register("large", "{\"type\": \"string\", \"doc\": \"" + "x".repeat(1 << 20) + "\"}");
        var deep = new byte[100_000];
        Arrays.fill(deep, (byte) 2);
        for (String column : List.of("a String", "other String")) {
            var decoder = events(Encoding.AVRO_CONFLUENT, Map.of(), column);
            assertThatThrownBy(() ->
                            decode(decoder, null, framed(nulls, HexFormat.of().parseHex("feffffffffffffff7f00"))))
                    .hasMessageMatching(".*(16 MiB|16777216 values)");
            assertThatThrownBy(() -> decode(decoder, null, framed(chain, deep)))
                    .hasMessageContaining("nested more than 64");
            assertThatThrownBy(() -> decode(decoder, null, framed(large, new byte[1])))
                    .hasMessageContaining("limit of 1 MiB");
        }
    }

    @Test
    void onlyASchemaThatTheRegistryLacksIsTheRecordsFault() throws IOException {
        int id = registry.register("text", "\"string\"");
        var decoder = events(Encoding.AVRO_CONFLUENT, Map.of("k", "_key"), "k String");
        byte[] text = framed(id, new byte[] {2, 'a'});
        assertThat(decode(decoder, text, text)).isEqualTo("{'k':'a'}");
        assertThat(decode(
                        decoder,
                        json("plain"),
                        new byte[] {0},
                        new RecordHeader("__value_schema_id", TestRegistry.guidHeader(id))))
                .isEqualTo("{'k':'plain'}");
        int reads = registry.reads();
        for (int record = 0; record < 3; record++) {
            assertThatThrownBy(() -> decode(decoder, null, framed(999, new byte[1])))
                    .isInstanceOf(BadRecordException.class)
                    .hasMessageContaining("schemas/ids/999");
        }
        assertThat(registry.reads()).isEqualTo(reads + 1);
        assertThatThrownBy(() -> decode(decoder, null, json("{'k': 1}"))).hasMessageContaining("no schema id");
        Map.of(registry.url(), "basic.auth.user.info", registry.url() + "/elsewhere", "404")
                .forEach((url, cause) -> {
                    var wrong = new SchemaRegistry(
                            List.of(URI.create(url)), cause.equals("404") ? TestRegistry.LOGIN : "a:b", null);
                    assertThatThrownBy(() -> wrong.byId(id))
                            .isNotInstanceOf(BadRecordException.class)
                            .hasMessageContaining(cause);
                });
    }

    @Test
    void withoutASchemaAChangeWhoseUnitOrEncodingIsInDoubtIsRefused() throws IOException {
        List<Column> columns = columns(
                "k Int32", "ms Nullable(DateTime64(3))", "us Nullable(DateTime64(6))", "cost Nullable(Decimal(9, 2))");
        DeletedRows table = tableOf(columns);
        var decoder = RowDecoder.ofChanges(decoding(Encoding.JSON, Map.of()), columns, table);
        Map.of(
                        "'ms': 1700000000000000",
                        "unit of column ms",
                        "'us': 1700000000000",
                        "unit of column us",
                        "'cost': '1234'",
                        "decimal.handling.mode")
                .forEach((field, cause) -> assertThatThrownBy(
                                () -> decode(decoder, null, json("{'op': 'c', 'after': {'k': 1, " + field + "}}")))
                        .hasMessageContaining(cause));
        byte[] digits = json("{'op': 'c', 'after': {'k': 1, 'cost': '1234'}}");
        Map<String, String> byMode = Map.of("precise", "'cost':-26588.24,", "string", "'cost':'1234',");
        for (var mode : byMode.entrySet()) {
            var told = RowDecoder.ofChanges(new Decoding(Encoding.JSON, Map.of(), null, mode.getKey()), columns, table);
            assertThat(decode(told, null, digits)).contains(mode.getValue());
        }
    }

    @Test
    void debeziumsAvroIsDecodedByItsConnectNames() throws IOException {
        var envelope = new Schema.Parser().parse("""
                {"type": "record", "name": "Envelope", "fields": [
                  {"name": "before", "default": null, "type": ["null", {"type": "record", "name": "Value", "fields": [
                    {"name": "k", "type": "int"},
                    {"name": "at", "type": {"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"}},
                    {"name": "body", "type": "bytes"},
                    {"name": "cost", "type": {"type": "record", "name": "io.debezium.data.VariableScaleDecimal",
                      "fields": [{"name": "scale", "type": "int"}, {"name": "value", "type": "bytes"}]}}]}]},
                  {"name": "after", "type": ["null", "Value"]}, {"name": "op", "type": "string"}]}""");
        Schema row = envelope.getField("after").schema().getTypes().get(1);
        var after = new GenericRecordBuilder(row)
                .set("k", 1)
                .set("at", 1L)
                .set("body", ByteBuffer.wrap(json("__debezium_unavailable_value")))
                .set(
                        "cost",
                        new GenericRecordBuilder(row.getField("cost").schema())
                                .set("scale", 1)
                                .set("value", ByteBuffer.wrap(new byte[] {15}))
                                .build())
                .build();
        byte[] update = avro(
                envelope,
                new GenericRecordBuilder(envelope)
                        .set("after", after)
                        .set("op", "u")
                        .build());
        byte[] key = framed(
                registry.register(
                        "key",
                        "{\"type\": \"record\", \"name\": \"Key\", \"fields\": [{\"name\": \"k\", \"type\": \"int\"}]}"),
                new byte[] {2});
        List<Column> columns =
                columns("k Int32", "at Nullable(DateTime64(3))", "body String", "cost Nullable(Decimal(9, 2))");
        var decoder = RowDecoder.ofChanges(decoding(Encoding.AVRO_CONFLUENT, Map.of()), columns, tableOf(columns));
        assertThat(decode(decoder, key, framed(registry.register("changes", envelope.toString()), update)))
                .startsWith("{'k':1,'at':'1970-01-01 00:00:00.000001','body':'','cost':1.5,'_hapax_unchanged':'2',");
        assertThat(decode(decoder, key, null)).startsWith("{'k':1,'at':null,'body':'','cost':null,'_hapax_deleted':1,");
    }

    /** Keyed on k. No test here changes a key, so it needs no server. */
    private static DeletedRows tableOf(List<Column> columns) throws IOException {
        var declaration = new Declaration(
                columns.stream()
                        .map(column -> new Declaration.Field(column.name(), column.type(), ""))
                        .toList(),
                List.of("k"),
                List.of(),
                Map.of(),
                "");
        return new DeletedRows(null, new TableName("d", "t"), new UpsertSchema(declaration));
    }
}
