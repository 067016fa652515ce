package io.hapax.sql;

import io.hapax.sql.Statement.Columns;
import io.hapax.sql.Statement.Data;
import io.hapax.sql.Statement.Source;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Reads a request that is one well-formed insert, up to its rows. Each step returns null when the text is anything
 * else or is cut short; a {@link StatementClassifier} of the whole text then decides. Used once, by one thread.
 */
final class InsertParser {
    private static final Columns NO_LIST = new Statement.Named(List.of());

    private final StatementText text;
    private final Tokenizer tokens;
    private String leadingWith = "";
    private boolean readsInput;
    private boolean inSettings;
    private boolean querySetsDatabase;

    InsertParser(StatementText text) {
        this.text = text;
        this.tokens = text.tokenize();
    }

    @Nullable
    Statement parse() {
        if (tokens.is("WITH") && !readLeadingWith()) {
            return null;
        }
        if (!tokens.accept("INSERT") || !tokens.accept("INTO")) {
            return null;
        }
        tokens.accept("TABLE");
        Destination destination = tokens.accept("FUNCTION") ? function() : text.table(tokens);
        if (destination == null) {
            String missing = text.missingParameter();
            return missing == null ? null : new Statement.Unresolved(missing);
        }
        Columns columns = columns();
        if (tokens.accept("RETURNING")) {
            text.markUnfilterable("RETURNING cannot be answered for rows that share a commit; leave it out");
            Expressions.skipGroup(tokens);
        }
        Map<String, String> settings = tokens.accept("SETTINGS") ? new SettingsParser(text, tokens).parse() : Map.of();
        Source source = settings == null ? null : source();
        if (settings == null || source == null) {
            return null;
        }
        if (querySetsDatabase && destination instanceof Destination.Table table && table.database() == null) {
            return new Statement.Unfilterable(
                    "its query has the setting database; write the table as database.table",
                    List.of(new Destination.Matching(null, table.table())));
        }
        String unfilterable = text.unfilterable();
        if (unfilterable == null && destination instanceof Destination.Table table) {
            return new Statement.Insert(table, columns, settings, source);
        }
        if (settings.containsKey("database") && destination instanceof Destination.Table table) {
            destination = new Destination.Matching(table.database(), table.table());
        }
        return new Statement.Unfilterable(
                unfilterable == null ? StatementClassifier.INTO_FUNCTION : unfilterable, List.of(destination));
    }

    private boolean readLeadingWith() {
        int start = tokens.start();
        Expressions walk = new Expressions(tokens);
        while (walk.isNested() || !Expressions.isInsertInto(tokens)) {
            if (leavesQuery(walk) || StatementClassifier.mayHideInsert(tokens)) {
                return false;
            }
            stepThroughQuery(walk);
        }
        leadingWith = text.slice(start, tokens.previousEnd()) + " ";
        return true;
    }

    private @Nullable Destination function() {
        Destination function = TableFunctions.read(text, tokens);
        if (tokens.accept("PARTITION") && tokens.accept("BY")) {
            Expressions walk = new Expressions(tokens);
            while (!leavesQuery(walk)
                    && !(walk.isAtClause() && tokens.isAny("SETTINGS", "VALUES", "FORMAT", "SELECT", "WITH"))) {
                walk.step();
            }
        }
        return function;
    }

    private Columns columns() {
        if (!tokens.is('(')) {
            return NO_LIST;
        }
        Tokenizer first = tokens.peek();
        if (!startsColumnList(first)) {
            return NO_LIST;
        }
        List<String> names = new ArrayList<>();
        tokens.next();
        while (tokens.isName()) {
            names.add(text.exact(tokens.value()));
            tokens.next();
            if (!tokens.accept(',')) {
                break;
            }
        }
        if (tokens.accept(')')) {
            return new Statement.Named(Collections.unmodifiableList(names));
        }
        while (tokens.hasToken() && !tokens.is(')')) {
            Expressions.skipGroup(tokens);
        }
        Columns matched =
                new Statement.Matched(text.slice(first.start(), Math.max(first.start(), tokens.previousEnd())));
        tokens.next();
        return matched;
    }

    /** Tells a column list from a query in parentheses. */
    private static boolean startsColumnList(Tokenizer first) {
        Tokenizer second = first.peek();
        return first.is('*')
                || (first.isName() && (second.is(',') || second.is(')') || second.is('.')))
                || (first.is("COLUMNS") && second.is('('));
    }

    private @Nullable Source source() {
        if (tokens.isAny("SELECT", "WITH") || tokens.is('(')) {
            return select();
        }
        if (!leadingWith.isEmpty()) {
            text.markUnfilterable("a WITH before an INSERT needs a SELECT after it");
        }
        if (tokens.is("VALUES")) {
            return values();
        }
        return tokens.accept("FORMAT") && tokens.isName() ? dataAfterFormat(tokens) : null;
    }

    /** The rows start with the next token, after any comments. */
    private @Nullable Data values() {
        tokens.next();
        if (tokens.is(';')) {
            return endsRequest(tokens) ? new Data("Values", tokens.start()) : null;
        }
        return tokens.token() == Token.CUT ? null : new Data("Values", tokens.start());
    }

    private @Nullable Data dataAfterFormat(Tokenizer format) {
        int offset = format.end();
        if (text.at(offset) == ';') {
            return null;
        }
        while (text.at(offset) == ' ' || text.at(offset) == '\t' || text.at(offset) == '\f') {
            offset++;
        }
        offset += text.at(offset) == '\r' ? 1 : 0;
        if (!text.decides(offset)) {
            return null;
        }
        return new Data(format.text(), text.at(offset) == '\n' ? offset + 1 : offset);
    }

    private @Nullable Source select() {
        int start = tokens.start();
        Expressions walk = new Expressions(tokens);
        while (tokens.is('(')) {
            walk.step();
        }
        int firstWord = tokens.start();
        while (!leavesQuery(walk) && !isAtFormatClause(walk) && !Expressions.isInsertInto(tokens)) {
            stepThroughQuery(walk);
        }
        int end = tokens.previousEnd();
        if (walk.isNested() || end <= firstWord) {
            return null;
        }
        String query = text.slice(start, firstWord) + leadingWith + text.slice(firstWord, end);
        if (tokens.accept("FORMAT")) {
            if (readsInput) {
                Data input = mayContinueInParallel(tokens.peek()) ? null : dataAfterFormat(tokens);
                return input == null ? null : new Statement.Select(query, input);
            }
            tokens.next();
        }
        return !readsInput && endsRequest(tokens) ? new Statement.Select(query, null) : null;
    }

    private boolean isAtFormatClause(Expressions walk) {
        if (!walk.isAtClause() || !tokens.is("FORMAT")) {
            return false;
        }
        Tokenizer name = tokens.peek();
        // FETCH FIRST format ROWS uses a constant of that name.
        return name.isName() && !name.isAny("ROW", "ROWS");
    }

    /** ClickHouse looks for PARALLEL WITH even where rows start. Rows that open with a quote are not waited for. */
    private boolean mayContinueInParallel(Tokenizer next) {
        if (next.is("PARALLEL")) {
            Tokenizer with = next.peek();
            return with.is("WITH") || with.token() == Token.CUT;
        }
        int first = text.at(next.start());
        return next.token() == Token.CUT && (first < 0 || first >= 0x80 || "pP/-#".indexOf(first) >= 0);
    }

    private boolean leavesQuery(Expressions walk) {
        return !tokens.hasToken()
                || tokens.token() == Token.ERROR
                || tokens.is(';')
                || walk.isAtStrayBracket()
                || Expressions.isParallelWith(tokens);
    }

    private void stepThroughQuery(Expressions walk) {
        boolean input = (tokens.is("INPUT") || tokens.token() == Token.QUOTED_NAME)
                && tokens.text().equals("input");
        inSettings |= tokens.is("SETTINGS");
        // From 26.8 this setting decides where a table's name is looked up.
        querySetsDatabase |= inSettings && SettingsParser.precedes(tokens, "database");
        walk.step();
        readsInput |= input && tokens.is('(');
    }

    private static boolean endsRequest(Tokenizer tokens) {
        while (tokens.is(';')) {
            tokens.next();
        }
        return tokens.token() == Token.END;
    }
}
