package io.hapax.kafka;

import com.fasterxml.jackson.annotation.JsonInclude;
import io.hapax.kafka.decode.Decoding;
import io.hapax.kafka.decode.Encoding;
import io.hapax.rows.InsertFormat;
import io.hapax.sql.TableName;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A source as its user defines it. Its names are a stored format.
 *
 * @param topics empty if there is a pattern
 * @param start where a new group starts; null for the earliest offset
 * @param columns those that a record supplies; empty for all
 * @param fields by column, the part of the record that gives its value; null for none
 * @param settings ClickHouse's, for parsing the records
 * @param properties the clients', with references in place of secrets
 */
@JsonInclude(JsonInclude.Include.NON_NULL)
public record SourceDefinition(
        TableName table,
        List<String> topics,
        @Nullable String topicPattern,
        @Nullable String start,
        String format,
        @Nullable String envelope,
        List<String> columns,
        @Nullable Map<String, String> fields,
        Map<String, String> settings,
        Map<String, String> properties) {
    private static final Pattern TOPIC = Pattern.compile("[\\w.-]{1,249}");
    private static final int MAX_PATTERN_CHARS = 1000;

    /** These read a schema from a file or a URL, which the service account would do for whoever asks. */
    private static final Pattern NEEDS_SCHEMA = Pattern.compile("(?i)(Protobuf|CapnProto|Template).*");

    private static final Pattern PARSING_SETTING = Pattern.compile(
            "input_format_\\w+|format_(csv|tsv|custom)_\\w+|format_regexp"
                    + "|format_regexp_escaping_rule|date_time_input_format|session_timezone|bool_(true|false)_representation");

    /** These drop rows silently, evaluate SQL, write files, or move the end of a row. */
    private static final Pattern UNSAFE_SETTING =
            Pattern.compile("input_format_(allow_errors|record_errors|values)_\\w+"
                    + "|\\w+_(detect_header|skip_first_lines|allow_single_quotes|allow_double_quotes)");

    /** The checks that need neither ClickHouse nor Kafka. */
    public void check() throws SourceException {
        checkTopics();
        var unused = startPosition();
        if (NEEDS_SCHEMA.matcher(format).matches()) {
            throw SourceException.invalid("A source cannot read " + format + ", whose schema is not in the record");
        }
        for (String name : settings.keySet()) {
            boolean taken = name.equals(InsertFormat.IGNORE_VIEW_ERRORS)
                    || PARSING_SETTING.matcher(name).matches();
            if (!taken || UNSAFE_SETTING.matcher(name).matches()) {
                throw SourceException.invalid("A source cannot take the setting " + name
                        + "; it takes those that say how a value is parsed, and none that skips or evaluates");
            }
        }
        checkMapping();
    }

    private void checkTopics() throws SourceException {
        if (topicPattern != null) {
            if (!topics.isEmpty() || topicPattern.isEmpty() || topicPattern.length() > MAX_PATTERN_CHARS) {
                throw SourceException.invalid("Field 'topicPattern' takes the place of 'topics', and has 1 to "
                        + MAX_PATTERN_CHARS + " characters");
            }
            try {
                var unused = Pattern.compile(topicPattern);
            } catch (PatternSyntaxException malformed) {
                throw SourceException.invalid(
                        "Field 'topicPattern' is no regular expression: " + malformed.getDescription());
            }
        } else if (topics.isEmpty() || !topics.stream().allMatch(TOPIC.asMatchPredicate())) {
            throw SourceException.invalid(
                    "Field 'topics' must list one or more names of Kafka topics, or give 'topicPattern'");
        } else if (new HashSet<>(topics).size() < topics.size()) {
            throw SourceException.invalid("Field 'topics' lists a topic twice");
        }
    }

    private void checkMapping() throws SourceException {
        if (envelope != null && !envelope.equals("debezium")) {
            throw SourceException.invalid("Field 'envelope' must be debezium, or be left out");
        }
        if (!needsDecoding()) {
            return;
        }
        if (Encoding.of(format).isEmpty()) {
            throw SourceException.invalid(
                    "Fields 'fields' and 'envelope' need the format JSONEachRow, JSONConfluent or AvroConfluent");
        }
        if (Set.of("0", "false").contains(settings.getOrDefault("input_format_skip_unknown_fields", "1"))) {
            throw SourceException.invalid("With 'fields', 'envelope' or a registry's format, unknown fields are always"
                    + " skipped; leave out the setting input_format_skip_unknown_fields");
        }
        for (var field : mappedFields().entrySet()) {
            try {
                Decoding.checkField(field.getValue());
            } catch (IllegalArgumentException malformed) {
                throw SourceException.invalid(
                        "In 'fields', for the column " + field.getKey() + ": " + malformed.getMessage());
            }
        }
    }

    /** Whether the gateway decodes the records itself, and ClickHouse sees only the rows. */
    boolean needsDecoding() {
        return envelope != null
                || !mappedFields().isEmpty()
                || Encoding.of(format).orElse(Encoding.JSON) != Encoding.JSON;
    }

    /**
     * The places where a record's value may hold the columns, each with a path for every column. None if a column comes from
     * another part of the record.
     */
    public List<List<List<String>>> pathsInValue(List<String> columns) {
        List<List<String>> paths = columns.stream()
                .flatMap(column -> Decoding.pathInValue(column, mappedFields()).stream())
                .toList();
        List<List<String>> rows = envelope == null
                ? List.of(List.of())
                : List.of(
                        List.of("after"), List.of("before"), List.of("payload", "after"), List.of("payload", "before"));
        return rows.stream()
                .filter(row -> paths.size() == columns.size())
                .map(row -> paths.stream()
                        .map(path -> Stream.concat(row.stream(), path.stream()).toList())
                        .toList())
                .toList();
    }

    Map<String, String> mappedFields() {
        return fields == null ? Map.of() : fields;
    }

    Position startPosition() throws SourceException {
        return start == null ? Position.EARLIEST : Position.ofStart(start);
    }

    boolean reads(String topic) {
        return topicPattern == null ? topics.contains(topic) : topic.matches(topicPattern);
    }

    /** Beside the table, so that the grants on its database apply. */
    public TableName deadLetterTable() {
        return new TableName(table.database(), table.table() + "_dead_letters");
    }
}
