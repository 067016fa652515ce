package io.hapax.kafka;

import io.hapax.rows.InsertFormat;
import io.hapax.sql.TableName;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/**
 * A source as its user defines it.
 *
 * @param columns those that a record supplies; empty for all
 * @param settings ClickHouse's, for parsing the records
 * @param properties the consumer's, with references in place of secrets
 */
public record SourceDefinition(
        TableName table,
        List<String> topics,
        String format,
        List<String> columns,
        Map<String, String> settings,
        Map<String, String> properties) {
    private static final Pattern TOPIC = Pattern.compile("[\\w.-]{1,249}");

    /** These read a schema from a file or a URL, which the service account would do for whoever asks. */
    private static final Pattern NEEDS_SCHEMA = Pattern.compile("(?i)(Protobuf|CapnProto|Template|AvroConfluent).*");

    private static final Pattern PARSING_SETTING = Pattern.compile(
            "input_format_\\w+|format_(csv|tsv|custom)_\\w+|format_regexp"
                    + "|format_regexp_escaping_rule|date_time_input_format|session_timezone|bool_(true|false)_representation");

    /** These drop rows silently, evaluate SQL, write files, or move the end of a row. */
    private static final Pattern UNSAFE_SETTING =
            Pattern.compile("input_format_(allow_errors|record_errors|values)_\\w+"
                    + "|\\w+_(detect_header|skip_first_lines|allow_single_quotes|allow_double_quotes)");

    /** The checks that need neither ClickHouse nor Kafka. */
    public void check() throws SourceException {
        if (topics.isEmpty() || !topics.stream().allMatch(TOPIC.asMatchPredicate())) {
            throw SourceException.invalid("Field 'topics' must list one or more names of Kafka topics");
        }
        if (new HashSet<>(topics).size() < topics.size()) {
            throw SourceException.invalid("Field 'topics' lists a topic twice");
        }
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
    }

    /** Beside the table, so that the grants on its database apply. */
    public TableName deadLetterTable() {
        return new TableName(table.database(), table.table() + "_dead_letters");
    }
}
