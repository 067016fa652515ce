package io.hapax.ingest;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.rows.InsertFormat;
import io.hapax.sql.KnownSettings;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;

/**
 * A sender's settings, as they apply when the service account stores the rows.
 *
 * @param changed those that affect the rows, from the sender's request, session and profile
 * @param overrides what makes the service account behave as the sender would have
 * @param observed whether the guard only observes, so that rows are stored just as a direct insert would store them
 */
public record InsertSettings(Map<String, String> changed, Map<String, String> overrides, boolean observed) {
    /** These apply where rows are staged, and never to a commit, which must store every row that it is given. */
    private static final Set<String> TOLERANCE =
            Set.of("input_format_allow_errors_num", "input_format_allow_errors_ratio");

    /** These describe one request or its reply. Leaving them out lets requests share a commit. */
    private static final Pattern PER_REQUEST =
            Pattern.compile("log_comment|use_query_cache|query_cache_.*|profile|http_.*|output_format_.*"
                    + "|send_progress_in_http_headers|enable_http_compression|add_http_cors_header|replace_running_query.*"
                    + "|limit|offset|additional_result_filter|database|dialect|implicit_select|(default|output|framing_output|input)_format|format"
                    + "|compression|select|filter|order|sort|page|run_query_in_background");

    /** These could make ClickHouse report success for a row that it has not stored. */
    private static final Pattern MAY_LOSE_ROWS = Pattern.compile(
            "insert_deduplicat.*|deduplicate_insert.*|(wait_for_)?async_insert.*|.*_overflow_mode(_leaf)?");

    private static final Pattern FORMAT_SETTING = Pattern.compile("(input_)?format_.*");

    /**
     * The service account's own values of these must not decide what a sender's bytes mean. Only
     * {@code format_schema_source} is left alone, since a server may forbid changing it.
     */
    private static final Pattern CHANGES_MEANING = Pattern.compile(
            "(?!format_schema_source)" + FORMAT_SETTING.pattern()
                    + "|date_time_.*|bool_.*_representation|cast_.*|precise_float_parsing|session_timezone|(input_)?format|run_query_in_background");

    private static final Set<String> UNSUPPORTED = Set.of(
            "implicit_transaction",
            "allow_settings_after_format_in_insert",
            "input_format_record_errors_file_path",
            "input_format_max_block_wait_ms",
            "input_format_connection_handling");

    /** Under these, ClickHouse's parsers fail where a column that is not nullable is NULL or left out. */
    public static final Map<String, String> REFUSING_NULLS =
            Map.of("input_format_null_as_default", "0", "input_format_force_null_for_omitted_fields", "1");

    InsertSettings(Map<String, String> changed, Map<String, String> overrides) {
        this(changed, overrides, false);
    }

    /**
     * @param service the service account's settings under the sender's {@code compatibility}
     * @param custom those of the sender's names that mean nothing to ClickHouse itself
     */
    static InsertSettings of(Map<String, String> sender, ServiceSettings.Profile service, Set<String> custom)
            throws ClickHouseException {
        var changed = new HashMap<String, String>();
        for (var setting : sender.entrySet()) {
            String name = setting.getKey();
            if (UNSUPPORTED.contains(name) && !Set.of("", "0", "false").contains(setting.getValue())) {
                throw ErrorCode.QUERY_IS_PROHIBITED.because(
                        "the setting " + name + " cannot be honoured for a guarded table; leave it out");
            }
            if (name.equals(InsertFormat.RELOAD)
                    || PER_REQUEST.matcher(name).matches()
                    || MAY_LOSE_ROWS.matcher(name).matches()) {
                continue;
            }
            // Unknown format settings and the server's own pass here; scanners leave such inserts to ClickHouse.
            if (!isAccountedFor(name)
                    && !custom.contains(name)
                    && !setting.getValue().equals(service.changed().get(name))) {
                throw ErrorCode.QUERY_IS_PROHIBITED.because("this gateway does not know what the setting " + name
                        + " does to an insert into a guarded table; leave it out, or upgrade the gateway");
            }
            changed.put(name, setting.getValue());
        }
        var overrides = new HashMap<>(changed);
        changed.keySet().removeAll(custom);
        service.changed().forEach((name, own) -> {
            if (!changed.containsKey(name) && CHANGES_MEANING.matcher(name).matches()) {
                overrides.put(name, service.defaults().getOrDefault(name, ""));
            }
            overrides.remove(name, own);
        });
        overrides.keySet().removeAll(TOLERANCE);
        // A commit has these off unless its rows ask for them, whatever the service account's profile says.
        for (String name : List.of(InsertFormat.RELOAD, InsertFormat.IGNORE_VIEW_ERRORS)) {
            overrides.remove(name);
            if (isTrue(name, sender.getOrDefault(name, "0"))) {
                overrides.put(name, "1");
            }
        }
        return new InsertSettings(Map.copyOf(changed), Map.copyOf(overrides));
    }

    /** Whether the name is known, or can only affect parsing, which a conversion leaves to ClickHouse. */
    public static boolean isAccountedFor(String name) {
        return KnownSettings.contains(name)
                || name.equals(InsertFormat.RELOAD)
                || FORMAT_SETTING.matcher(name).matches();
    }

    /** Reads one of the gateway's own switches. */
    public static boolean isTrue(String name, String value) throws ClickHouseException {
        return switch (value.toLowerCase(Locale.ROOT)) {
            case "1", "true" -> true;
            case "0", "false" -> false;
            default -> throw ErrorCode.BAD_ARGUMENTS.because("the setting " + name + " takes 0 or 1");
        };
    }

    /** These settings for a table whose guard only observes. */
    public InsertSettings observing() {
        return new InsertSettings(changed, overrides, true);
    }

    /** The settings with which the sender lets ClickHouse skip malformed rows, if any. */
    public Map<String, String> tolerance() {
        var tolerance = new HashMap<>(changed);
        tolerance
                .entrySet()
                .removeIf(any ->
                        !TOLERANCE.contains(any.getKey()) || any.getValue().equals("0"));
        return tolerance;
    }

    /** These settings for a table in which a NULL, or a field left out, must not turn into a default. */
    public InsertSettings refusingNulls() {
        var strict = new HashMap<>(changed);
        strict.put("insert_null_as_default", "0");
        strict.put("input_format_force_null_for_omitted_fields", "1");
        var strictOverrides = new HashMap<>(overrides);
        strictOverrides.putAll(REFUSING_NULLS);
        strictOverrides.remove(InsertFormat.RELOAD);
        return new InsertSettings(strict, strictOverrides);
    }

    /** These settings for rows that ClickHouse has written out in a binary format, no longer in the sender's. */
    InsertSettings withoutFormat() {
        return new InsertSettings(without(changed), without(overrides), observed);
    }

    private static Map<String, String> without(Map<String, String> settings) {
        var kept = new HashMap<>(settings);
        kept.keySet().removeIf(FORMAT_SETTING.asMatchPredicate());
        return kept;
    }

    boolean isOn(String onByDefault) {
        return !"0".equals(changed.get(onByDefault));
    }
}
