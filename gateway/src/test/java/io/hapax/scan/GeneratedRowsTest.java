package io.hapax.scan;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.hapax.testing.TestEngine;
import io.hapax.types.TableSchema;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Whatever ClickHouse writes for a generated table is scanned, and has the same keys in every format. */
class GeneratedRowsTest {
    private static final int KEYS_PER_TABLE = 3;
    private static final int ROWS = 12;

    private static final List<List<String>> FORMATS = List.of(
            List.of("JSONEachRow", "ndjson"),
            List.of("JSONCompactEachRow", "JSONCompactEachRowWithNames", "JSONCompactEachRowWithNamesAndTypes"),
            List.of("CSV", "CSVWithNames", "CSVWithNamesAndTypes"),
            List.of("TSV", "TSVWithNames", "TabSeparatedWithNamesAndTypes"),
            List.of("Values"),
            List.of("RowBinary", "RowBinaryWithNames", "RowBinaryWithNamesAndTypes"),
            List.of("Native"));

    private static final List<Map<String, String>> OPTIONS = List.of(
            Map.of(),
            Map.of(
                    "date_time_output_format", "iso",
                    "output_format_native_use_flattened_dynamic_and_json_serialization", "1",
                    "output_format_json_quote_64bit_integers", "1",
                    "output_format_csv_crlf_end_of_line", "1"),
            Map.of(
                    "date_time_input_format", "basic",
                    "format_csv_delimiter", ";",
                    "output_format_native_write_json_as_string", "1",
                    "output_format_binary_write_json_as_string", "1",
                    "input_format_binary_read_json_as_string", "1"));

    private static final Map<String, String> ONE_NAME_FOR_A_TUPLE =
            TestEngine.shared().isAtLeast(26, 7)
                    ? Map.of("output_format_csv_header_serialize_tuple_into_separate_columns", "0")
                    : Map.of();

    /** Enough tables for every key type and every special type to have its turn. */
    static IntStream seeds() {
        return IntStream.range(0, Oracle.EFFORT * RandomColumn.KEYS.size() / KEYS_PER_TABLE);
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void whatClickHouseWritesIsScannedToTheKeysItStores(int seed) {
        var random = new Random(seed * 7919L);
        var columns = new HashMap<String, RandomColumn>();
        var key = new ArrayList<String>();
        for (int i = 0; i < KEYS_PER_TABLE; i++) {
            key.add("k" + i);
            RandomColumn type = RandomColumn.KEYS.get((KEYS_PER_TABLE * seed + i) % RandomColumn.KEYS.size());
            columns.put("k" + i, type.wrapped(random));
            columns.put("v" + i, RandomColumn.any(random, 2));
        }
        columns.put("s", RandomColumn.SPECIALS.get(seed % RandomColumn.SPECIALS.size()));
        assumeTrue(
                TestEngine.shared().isAtLeast(26, 3) || !columns.get("s").type().equals("Geometry"), "no Geometry");
        var names = new ArrayList<>(columns.keySet());
        Collections.sort(names);
        Collections.shuffle(names, random);
        TableSchema schema = Insert.schema(
                key,
                names.stream()
                        .map(name -> name + " " + columns.get(name).type())
                        .toArray(String[]::new));
        String source = fill(seed, names, columns);
        List<String> keys = Oracle.ENGINE
                .query("SELECT hex(formatRow('RowBinary', k0, k1, k2)) FROM " + source)
                .lines()
                .toList();

        try (var oracle = new Oracle(schema)) {
            for (List<String> family : FORMATS) {
                String format = family.get(random.nextInt(family.size()));
                Map<String, String> settings = OPTIONS.get(random.nextInt(OPTIONS.size()));
                Scanned scanned = oracle.scansIfAccepted(written(source, format, settings));
                if (scanned.declined() == null) {
                    assertThat(scanned.keys()).as("%s in %s", format, schema).isEqualTo(keys);
                }
            }
        }
    }

    private static String fill(int seed, List<String> names, Map<String, RandomColumn> columns) {
        var values = new ArrayList<String>();
        var seeds = new ArrayList<String>();
        for (String name : names) {
            values.add(columns.get(name).of("h" + name) + " AS " + name);
            seeds.add("cityHash64(number, %d, '%s') AS h%s".formatted(seed, name, name));
        }
        Oracle.ENGINE
                .parameter("flatten_nested", 0)
                .parameter("max_block_size", ROWS / 2)
                .parameter("min_insert_block_size_rows", 1)
                .query("CREATE TABLE source%d ENGINE = Memory AS SELECT %s FROM (SELECT %s FROM numbers(%d))"
                        .formatted(seed, String.join(", ", values), String.join(", ", seeds), ROWS));
        return "source" + seed;
    }

    private static Insert written(String source, String format, Map<String, String> settings) {
        byte[] body = Oracle.ENGINE
                .parameters(settings)
                .parameters(ONE_NAME_FOR_A_TUPLE)
                .post("SELECT * FROM " + source + " FORMAT " + format)
                .orFail()
                .body();
        return Insert.of(format, body).under(settings);
    }
}
