package io.hapax.scan;

import io.hapax.scan.Format.Family;
import io.hapax.sql.KnownSettings;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * The sender's settings that a scanner follows. Any other that might change a span or a key is declined, including
 * those that ClickHouse has yet to invent. {@code compatibility} counts only through the settings that it implies.
 *
 * @param sessionZone empty for the server's
 * @param ofValues those that decide what becomes of the values outside the key. A commit carries them, so that a {@link
 *     NativeEncoder} can see them.
 */
record ParseSettings(
        String dateTimeFormat,
        String sessionZone,
        char csvDelimiter,
        boolean detectHeader,
        boolean skipUnknownFields,
        boolean jsonAsString,
        boolean omittedIsNull,
        NumberParsing numbers,
        Map<String, String> ofValues) {
    /** No reader of numbers or dates takes one of these for part of its value. */
    private static final String CSV_DELIMITERS = ",;|^~\u0001\u001f";

    private static final Set<String> DATE_TIME_FORMATS = Set.of("basic", "best_effort", "best_effort_us");

    /** The words after {@code input_format_} or {@code format_} that tie a setting to one format. */
    private static final Set<String> FORMAT_WORDS = words("""
            json csv tsv values binary native parquet orc arrow avro protobuf capn msgpack bson hive mysql custom
            template regexp schema geojson display try excel freeform pcap sqlite vortex""");

    /** These decide errors, speed, the values of other columns, or cases that are declined anyway. */
    private static final Set<String> HARMLESS = words("""
            input_format_defaults_for_omitted_fields input_format_import_nested_json input_format_parallel_parsing
            input_format_allow_seeks input_format_max_block_size_bytes input_format_column_name_matching_mode
            input_format_max_rows_to_read_for_schema_inference input_format_max_bytes_to_read_for_schema_inference
            input_format_with_types_use_header input_format_null_as_default
            input_format_json_read_bools_as_numbers input_format_json_read_bools_as_strings
            input_format_json_read_numbers_as_strings input_format_json_read_objects_as_strings
            input_format_json_read_arrays_as_strings input_format_json_named_tuples_as_objects
            input_format_json_ignore_unknown_keys_in_named_tuple input_format_json_ignore_unnecessary_fields
            input_format_json_defaults_for_missing_elements_in_named_tuple input_format_json_max_depth
            input_format_json_try_infer_numbers_from_strings input_format_json_try_infer_named_tuples_from_objects
            input_format_json_compact_allow_variable_number_of_columns input_format_csv_allow_variable_number_of_columns
            input_format_tsv_allow_variable_number_of_columns
            input_format_values_interpret_expressions input_format_values_deduce_templates_of_expressions
            input_format_values_accurate_types_of_literals input_format_native_allow_types_conversion
            format_binary_max_string_size format_binary_max_array_size format_binary_max_object_size
            input_format_binary_max_type_complexity input_format_max_block_wait_ms input_format_connection_handling
            input_format_json_max_object_size input_format_json_max_string_column_growth_step
            input_format_json_infer_array_of_dynamic_from_array_of_different_types
            input_format_json_infer_incomplete_types_as_strings input_format_read_datetime_number_as_raw_value
            input_format_skip_unknown_fields input_format_binary_read_json_as_string format_csv_delimiter
            input_format_csv_detect_header input_format_tsv_detect_header input_format_force_null_for_omitted_fields""");

    /** Those of the harmless settings that a {@link NativeEncoder} does not follow, with their defaults. */
    private static final Map<String, String> OF_VALUES = Map.of(
            "input_format_defaults_for_omitted_fields",
            "1",
            "input_format_null_as_default",
            "1",
            "input_format_force_null_for_omitted_fields",
            "0",
            "input_format_json_read_numbers_as_strings",
            "1",
            "input_format_json_read_objects_as_strings",
            "1",
            "input_format_json_read_arrays_as_strings",
            "1",
            "input_format_json_max_depth",
            "1000",
            "input_format_json_max_object_size",
            "536870912",
            "format_binary_max_string_size",
            "1073741824",
            "format_binary_max_array_size",
            "1073741824");

    /** Settings that bear on parsing although their names do not say so. */
    private static final Set<String> UNPREFIXED = words("""
            insert_allow_materialized_columns bool_true_representation bool_false_representation
            aggregate_function_input_format""");

    /** Clients often spell out a default, which is as good as leaving it alone. */
    private static final Map<String, String> DEFAULTS = Map.ofEntries(
            Map.entry("insert_allow_materialized_columns", "0"),
            Map.entry("input_format_allow_errors_num", "0"),
            Map.entry("input_format_allow_errors_ratio", "0"),
            Map.entry("input_format_with_names_use_header", "1"),
            Map.entry("input_format_binary_decode_types_in_binary_format", "0"),
            Map.entry("input_format_native_decode_types_in_binary_format", "0"),
            Map.entry("input_format_json_empty_as_default", "0"),
            Map.entry("input_format_tsv_empty_as_default", "0"),
            Map.entry("input_format_csv_trim_whitespaces", "1"),
            Map.entry("input_format_csv_empty_as_default", "1"),
            Map.entry("format_csv_allow_single_quotes", "0"),
            Map.entry("format_csv_allow_double_quotes", "1"));

    /** Throws StopScan if the format cannot be scanned under these settings. */
    static ParseSettings of(Family family, Map<String, String> changed) {
        changed.forEach((name, value) -> Scan.require(
                !bearsOn(family, name)
                        || HARMLESS.contains(name)
                        // ClickHouse skips no row of a binary format.
                        || (family.binary() && name.startsWith("input_format_allow_errors_"))
                        || normal(value).equals(DEFAULTS.get(name)),
                FallbackReason.SETTING));
        // Without it, a NULL goes to the reader of its column's type, or in Values to the expression parser.
        boolean readsNull = family == Family.CSV || family == Family.TSV || family == Family.VALUES;
        Scan.require(!readsNull || flag(changed, "input_format_null_as_default", true), FallbackReason.SETTING);
        String dateTimeFormat = changed.getOrDefault("date_time_input_format", "best_effort");
        String delimiter = family == Family.CSV ? changed.getOrDefault("format_csv_delimiter", ",") : ",";
        Scan.require(DATE_TIME_FORMATS.contains(dateTimeFormat), FallbackReason.SETTING);
        Scan.require(delimiter.length() == 1 && CSV_DELIMITERS.contains(delimiter), FallbackReason.SETTING);
        return new ParseSettings(
                dateTimeFormat,
                changed.getOrDefault("session_timezone", ""),
                delimiter.charAt(0),
                flag(
                        changed,
                        family == Family.CSV ? "input_format_csv_detect_header" : "input_format_tsv_detect_header",
                        true),
                flag(changed, "input_format_skip_unknown_fields", true),
                flag(changed, "input_format_binary_read_json_as_string", false),
                flag(changed, "input_format_force_null_for_omitted_fields", false),
                NumberParsing.UNASKED,
                changed.keySet().stream()
                        .filter(OF_VALUES::containsKey)
                        .collect(Collectors.toMap(name -> name, changed::get)));
    }

    /** For the settings of a commit. Throws StopScan unless all its values are read as by default. */
    static ParseSettings forEncoder(Family family, Map<String, String> settings, NumberParsing numbers) {
        // The rows name their columns by now, so this only permits them.
        var ofParser = new HashMap<>(settings);
        ofParser.remove("insert_allow_materialized_columns");
        ParseSettings read = of(family, ofParser);
        read.ofValues.forEach(
                (name, value) -> Scan.require(normal(value).equals(OF_VALUES.get(name)), FallbackReason.SETTING));
        return new ParseSettings(
                read.dateTimeFormat,
                read.sessionZone,
                read.csvDelimiter,
                false,
                read.skipUnknownFields && family == Family.JSON,
                false,
                false,
                numbers,
                Map.of());
    }

    /** Whether DateTime is read by the parser that knows offsets and checks each byte. */
    boolean bestEffort() {
        return !dateTimeFormat.equals("basic");
    }

    private static boolean bearsOn(Family family, String name) {
        if (!KnownSettings.contains(name)) {
            return true;
        }
        String prefix = name.startsWith("input_format_") ? "input_format_" : "format_";
        if (!name.startsWith(prefix)) {
            return UNPREFIXED.contains(name);
        }
        int wordEnd = name.indexOf('_', prefix.length());
        String word = name.substring(prefix.length(), wordEnd < 0 ? name.length() : wordEnd);
        return word.equals(family.settingsWord) || !FORMAT_WORDS.contains(word);
    }

    private static boolean flag(Map<String, String> changed, String name, boolean byDefault) {
        String value = changed.get(name);
        if (value == null) {
            return byDefault;
        }
        Scan.require(normal(value).equals("0") || normal(value).equals("1"), FallbackReason.SETTING);
        return normal(value).equals("1");
    }

    private static String normal(String value) {
        return switch (value.toLowerCase(Locale.ROOT)) {
            case "true" -> "1";
            case "false" -> "0";
            default -> value;
        };
    }

    private static Set<String> words(String text) {
        return Set.of(text.split("\\s+", -1));
    }
}
