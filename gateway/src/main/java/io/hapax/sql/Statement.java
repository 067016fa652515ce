package io.hapax.sql;

import java.nio.charset.StandardCharsets;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * What a request's SQL would do, as far as a gateway must know. Text that ClickHouse runs as an insert into a table is
 * an {@link Insert} into that table, an {@link Unfilterable} that names it, {@link Unresolved}, {@link Unknown} or {@link Unsure}.
 *
 * <p>That holds for ClickHouse's own {@code dialect}; data offsets also assume that
 * {@code allow_settings_after_format_in_insert} is off. Both are the defaults.
 */
public sealed interface Statement {
    /** The longest statement, without its rows: 64 times ClickHouse's default {@code max_query_size}. */
    int MAX_BYTES = 16 << 20;

    /**
     * Reads the statement at the start of a request: the URL's query, a newline, and the body. An insert with rows is
     * decided where its rows start, anything else at its end. Each call starts afresh, so after {@link NeedMore} let
     * a long text grow by a good fraction before asking again.
     *
     * @param complete whether the request ends at {@code length}
     * @param parameters the query parameters, named without {@code param_}
     */
    static Statement parse(byte[] bytes, int length, boolean complete, Map<String, String> parameters) {
        boolean tooLong = length > MAX_BYTES;
        StatementText text = new StatementText(bytes, Math.min(length, MAX_BYTES), complete && !tooLong, parameters);
        Statement insert = new InsertParser(text).parse();
        if (insert != null) {
            return insert;
        }
        if (tooLong) {
            return new Unsure("the statement is longer than " + (MAX_BYTES >> 20) + " MiB");
        }
        return complete ? new StatementClassifier(text).classify() : new NeedMore();
    }

    static Statement parse(String sql) {
        byte[] bytes = sql.getBytes(StandardCharsets.UTF_8);
        return parse(bytes, bytes.length, true, Map.of());
    }

    /** The bytes so far do not decide. Never the answer for a complete request. */
    record NeedMore() implements Statement {}

    /** Changes nothing: SELECT, SHOW, DESCRIBE, EXPLAIN, EXISTS, CHECK and the like. */
    record Read() implements Statement {}

    /** USE, SET, or EXECUTE AS on its own. */
    record SessionChange() implements Statement {}

    /**
     * One insert into one table.
     *
     * @param settings the SETTINGS clause before the source, with values as a URL would carry them
     */
    record Insert(Destination.Table table, Columns columns, Map<String, String> settings, Source source)
            implements Statement {
        /** With those of the SETTINGS clause that ends its query, which ClickHouse applies to the insert as well. */
        public Map<String, String> allSettings() {
            if (!(source instanceof Select select)) {
                return settings;
            }
            var all = new LinkedHashMap<>(SettingsParser.ofQuery(select.text()));
            all.putAll(settings);
            return all;
        }
    }

    /** An insert whose rows the gateway cannot read, or a malformed one. It is relayed if no destination is guarded. */
    record Unfilterable(String reason, List<Destination> destinations) implements Statement {}

    /**
     * Any other statement of a known kind, which may change tables or the session.
     *
     * @param filled where it would put rows: a view's target, what a backup restores, a transfer's destinations
     * @param transfer the statement, if it is nothing but a transfer
     */
    record Other(List<Destination> filled, @Nullable Transfer transfer) implements Statement {}

    /** No statement, a mistyped one, or one of a kind that a later ClickHouse has added. */
    record Unknown() implements Statement {}

    /** A table that would be written is named by a query parameter that was not given. A session may hold it. */
    record Unresolved(String parameter) implements Statement {}

    /** Might write to any table. */
    record Unsure(String reason) implements Statement {}

    /** An insert's column list. */
    sealed interface Columns {}

    /** Plain, unquoted names; none if there is no list. */
    record Named(List<String> names) implements Columns {}

    /** The client's SQL between the parentheses, when it holds matchers or dotted names for ClickHouse to resolve. */
    record Matched(String text) implements Columns {}

    /** Where an insert's rows come from. */
    sealed interface Source {}

    /** Rows in the request from {@code offset} on. The format is as written, or {@code Values} after VALUES. */
    record Data(String format, int offset) implements Source {}

    /**
     * A query that can run alone: a leading WITH is folded in, and FORMAT, semicolon and trailing comments are gone.
     *
     * @param input the rows that it reads through {@code input()}, if it does
     */
    record Select(String text, @Nullable Data input) implements Source {
        /** For a setting of the gateway's own, which ClickHouse would refuse. */
        public Select withoutSetting(String name) {
            return new Select(SettingsParser.remove(text, name), input);
        }
    }
}
