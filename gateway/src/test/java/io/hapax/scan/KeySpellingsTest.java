package io.hapax.scan;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.groupingBy;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.TestEngine;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.commons.io.IOUtils;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class KeySpellingsTest {
    static Stream<Arguments> recorded() throws IOException {
        return IOUtils.resourceToString("/key-spellings.jsonl", UTF_8)
                .lines()
                .map(JsonObject::new)
                .collect(groupingBy(spelling -> spelling.getString("type"), TreeMap::new, Collectors.toList()))
                .entrySet()
                .stream()
                .map(entry -> Arguments.of(entry.getKey(), entry.getValue()));
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("recorded")
    void recordedSpellingsAgreeOrAreDeclined(String type, List<JsonObject> spellings) {
        String[] parts = type.split(" DEFAULT ", -1);
        Column key = parts.length == 1
                ? Column.ordinary("k", type)
                : new Column("k", parts[0], Column.Kind.DEFAULT, parts[1]);
        var schema = new TableSchema(List.of(key, Column.ordinary("v", "UInt8")), List.of("k"), ZoneId.of("UTC"));
        try (var oracle = new Oracle(schema)) {
            for (JsonObject spelling : spellings) {
                oracle.agreesOrDeclines(Insert.of(spelling.getString("format"), spelling.getString("body")));
            }
        }
    }

    /** Each type with spellings, apart at bars, of which the ones before the double bar must be scanned. */
    static Stream<Arguments> edges() {
        return Stream.of(
                Arguments.of("UInt64", "0|18446744073709551615||18446744073709551616|-0|-1|01|1.0|1e1|+1|1 |0x1|-"),
                Arguments.of("Int8", "-128|127||128|-129|--1|-0"),
                Arguments.of(
                        "Int64", "-9223372036854775808|9223372036854775807||9223372036854775808|-9223372036854775809"),
                Arguments.of(
                        "Int128",
                        "-170141183460469231731687303715884105728|-1||170141183460469231731687303715884105728"),
                Arguments.of("Decimal(4, 2)", "99.99|-0.01|1|1.5|1.50||100|1.|.5|1.555|1e1|-0.0|1.2.3"),
                Arguments.of("Bool", "true|false|1|0||TRUE|T|yes|2|01"),
                Arguments.of(
                        "UUID", "61F0C404-5cb3-11e7-907b-a6006ad3dba0|61f0c4045cb311e7907ba6006ad3dba0||61f0c404-5cb3"),
                Arguments.of("IPv4", "0.0.0.0|255.255.255.255||1.2.3|1.2.3.256|01.2.3.4|1.2.3.4.|16909060"),
                Arguments.of(
                        "IPv6",
                        "::|1::|::1|A:b::C|1:2:3:4:5:6:7:8|::ffff:1.2.3.4|0001::||1.2.3.4|1:2:3:4:5:6:7::|::2:3:4:5:6:7:8"
                                + "|1:2:3:4:5:6:1.2.3.4|1::1.2.3.4|:::|1::2::3|:1|1:|1::2:|12345::|1.2.3.4::"),
                Arguments.of(
                        "Date",
                        "1970-01-01|2149-06-06|2024-02-29||2023-02-29|2149-06-07|1969-12-31|0000-00-00|2024-13-01"),
                Arguments.of("Date32", "1900-01-01|2299-12-31|2000-02-29||1900-02-29|1899-12-31|2300-01-01"),
                Arguments.of(
                        "DateTime('UTC')",
                        "1970-01-01 00:00:00|2106-02-07 06:28:15|2024-01-02|1704164645|2024-01-02T03:04:05.9-0330"
                                + "||2106-02-07 06:28:16|2024-01-02 24:00:00|2024-01-02 23:59:60|4294967296|2024010203|1704164645.5"
                                + "|1970-01-01 00:00:00+01:00|1969-12-31 23:00:00-02:00|2024-01-02 03:04:05+23:59|2024-01-02 03:04:05-00:00"),
                Arguments.of(
                        "DateTime('Europe/Berlin')",
                        "2024-03-31 01:59:59|2024-03-31 03:00:00|2024-10-27 01:59:59|2024-10-27 03:00:00"
                                + "|2024-10-27T02:30:00+01:00|2024-03-31T02:30:00Z|2024-03-31||2024-03-31 02:00:00|2024-10-27 02:59:59|1970-01-01"),
                Arguments.of(
                        "DateTime64(3, 'UTC')",
                        "1900-01-01 00:00:00|1969-12-31 23:59:59|2299-12-31 23:59:59.999"
                                + "|2024-01-02 03:04:05.123456789Z|1704164645.12||9999999999|1900-01-01 00:00:00+01:00|2299-12-31 23:59:59-01:00"
                                + "|2024-01-02 03:04:05.|1969-12-31 23:59:58.9999|1900-01-01 00:00:00.001|1969-12-31 23:59:59.5"),
                Arguments.of(
                        "DateTime64(9, 'Asia/Tokyo')",
                        "2024-01-02 03:04:05.000000001||2262-04-12 08:47:16.854775807|2290-01-01|1950-01-01"),
                Arguments.of("DateTime64(0, 'Africa/Casablanca')", "2024-01-02 03:04:05.9Z||2024-01-02 03:04:05"));
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("edges")
    void edgesOfEachTypeAgreeOrAreDeclined(String type, String spellings) {
        TableSchema schema = Insert.schema(List.of("k"), "k " + type);
        String plain = spellings.substring(0, spellings.indexOf("||"));
        assertThat(Insert.of("TSV", plain.replace('|', '\n')).scan(schema).declined())
                .isNull();
        Map<String, List<String>> rows = new TreeMap<>(Map.of(
                "TSV", List.of("%s\n"),
                "CSV", List.of("%s\n", "\"%s\"\n"),
                "JSONEachRow", List.of("{\"k\":%s}", "{\"k\":\"%s\"}"),
                "Values", List.of("(%s)", "('%s')")));
        List<String> readers = type.startsWith("DateTime") ? List.of("best_effort", "basic") : List.of("best_effort");
        try (var oracle = new Oracle(schema)) {
            rows.forEach((format, templates) -> readers.forEach(reader -> {
                Insert empty = Insert.of(format, "").under("date_time_input_format", reader);
                // All that the scanner takes goes in one insert.
                var taken = new StringBuilder();
                for (String template : templates) {
                    Stream.of(spellings.split("\\|+"))
                            .map(template::formatted)
                            .filter(row ->
                                    empty.with(row.getBytes(UTF_8)).scan(schema).declined() == null)
                            .forEach(taken::append);
                }
                oracle.scans(empty.with(taken.toString().getBytes(UTF_8)));
            }));
        }
    }

    @Test
    void settledZonesHaveTheEnginesRules() {
        var zones = new ArrayList<>(TimeZoneOffsets.SETTLED_ZONES);
        long step = 27 * 86_400 + 3_607;
        long count = 4_200_000_000L / step;
        String offsets = zones.stream()
                .map(zone -> "arrayStringConcat(groupArray(timezoneOffset(toDateTime(t, '%s'))), ' ')".formatted(zone))
                .collect(Collectors.joining(", "));
        String[] engine = TestEngine.shared()
                .query("SELECT %s FROM (SELECT (number + 1) * %d AS t FROM numbers(%d))"
                        .formatted(offsets, step, count))
                .split("\t", -1);
        for (int z = 0; z < zones.size(); z++) {
            TimeZoneOffsets clock = TimeZoneOffsets.of(zones.get(z));
            String[] offset = engine[z].split(" ", -1);
            int ambiguous = 0;
            for (int i = 0; i < count; i++) {
                long instant = (i + 1) * step;
                try {
                    assertThat(clock.epochSecond(instant + Long.parseLong(offset[i])))
                            .as(zones.get(z))
                            .isEqualTo(instant);
                } catch (StopScan stop) {
                    ambiguous++;
                }
            }
            assertThat(ambiguous).as(zones.get(z)).isLessThan(10);
        }
    }
}
