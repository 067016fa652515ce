package io.hapax.upsert.ddl;

import io.hapax.sql.Destination;
import io.hapax.sql.Tokenizer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Finds the tables that a statement uses in a way that a primary-key table does not support. ClickHouse sees only a view of
 * such a table's storage, so it would accept these statements, and then do nothing or separate the view from its rows. What
 * ClickHouse itself refuses for a view is not listed. Used once, by one thread.
 */
public final class UnsupportedStatements {
    /** The reason is worded to follow "the primary-key table T". */
    public record Use(Destination target, String reason) {}

    private static final String RENAMED = "cannot be renamed or exchanged";
    private static final String DATABASE_RENAMED = "cannot move to another database, so its database cannot be renamed";
    private static final String DROPPED = "must be dropped by a plain DROP TABLE that names it alone";
    private static final String REPLACED = "cannot be replaced; drop it first";
    private static final String MERGES =
            "has its parts in the table of the same name with $storage appended; name that";
    private static final String BACKED_UP = "has its rows in the table of the same name with $storage appended;"
            + " back that up with it, or the whole database";

    /** Why no materialized view may wait for a primary-key table's inserts. */
    public static final String FEEDS_NO_VIEW =
            "never fires a materialized view; create the view with REFRESH EVERY, or follow the table's changelog";

    /** How many subqueries deep a view's source is looked for. Each may be read once more. */
    private static final int MAX_NESTING = 32;

    private final Cursor in;
    private final Tokenizer tokens;
    private final Map<String, String> parameters;
    private final List<Use> found = new ArrayList<>();

    UnsupportedStatements(Cursor in, Map<String, String> parameters) {
        this.in = in;
        this.tokens = in.tokens;
        this.parameters = parameters;
    }

    List<Use> find() {
        if (in.accept("EXECUTE", "AS")) {
            tokens.next();
        }
        while (tokens.hasToken()) {
            readStatement();
            while (isInStatement()) {
                tokens.next();
            }
            var unused = in.accept("PARALLEL", "WITH");
        }
        return found;
    }

    private boolean isInStatement() {
        return tokens.hasToken() && !(tokens.is("PARALLEL") && tokens.peek().is("WITH"));
    }

    private void readStatement() {
        if (in.accept("RENAME", "DATABASE")) {
            in.accept("IF", "EXISTS");
            name(tokens).ifPresent(name -> found.add(new Use(new Destination.Matching(name, null), DATABASE_RENAMED)));
        } else if (in.accept("RENAME") || in.accept("EXCHANGE")) {
            var unused = in.accept("TABLE") || in.accept("TABLES");
            readList(RENAMED);
        } else if (in.accept("DROP", "TABLE") || in.accept("DROP", "VIEW")) {
            readList(DROPPED);
        } else if (in.accept("CREATE", "OR", "REPLACE") || in.accept("REPLACE")) {
            readCreate(true);
        } else if (in.accept("CREATE") || in.accept("ATTACH")) {
            readCreate(false);
        } else if (in.accept("ALTER", "TABLE")) {
            readAlter();
        } else if (in.accept("SYSTEM", "STOP") || in.accept("SYSTEM", "START")) {
            readSystem();
        } else if (in.accept("BACKUP")) {
            readBackup();
        }
    }

    private void readList(String reason) {
        do {
            in.accept("IF", "EXISTS");
            in.accept("IF", "EMPTY");
            add(table(tokens), reason);
        } while (tokens.accept(',') || tokens.accept("TO") || tokens.accept("AND"));
    }

    private void readCreate(boolean replaces) {
        boolean fires = in.accept("MATERIALIZED", "VIEW") || in.accept("WINDOW", "VIEW");
        if (!(fires || in.accept("TABLE") || in.accept("VIEW") || in.accept("DICTIONARY"))) {
            return;
        }
        in.accept("IF", "NOT", "EXISTS");
        Optional<Destination.Table> created = table(tokens);
        if (replaces) {
            add(created, REPLACED);
        }
        for (; fires && isInStatement(); skip(tokens)) {
            if (tokens.is("REFRESH") && tokens.peek().isAny("EVERY", "AFTER", "DEPENDS")) {
                return;
            }
            if (tokens.is("AS") && startsQuery(tokens.peek())) {
                add(source(tokens.peek()), FEEDS_NO_VIEW);
                return;
            }
        }
    }

    private void readAlter() {
        for (; isInStatement(); tokens.next()) {
            if (tokens.is("MODIFY") && tokens.peek().is("QUERY")) {
                add(source(tokens.peek().peek()), FEEDS_NO_VIEW);
                return;
            }
        }
    }

    private void readSystem() {
        in.accept("TTL");
        if (in.accept("MERGES") || in.accept("MOVES")) {
            if (in.accept("ON", "CLUSTER")) {
                tokens.next();
            }
            add(table(tokens), MERGES);
        }
    }

    private void readBackup() {
        var tables = new ArrayList<Destination.Table>();
        boolean startsItem = true;
        for (; isInStatement() && !tokens.is("TO"); skip(tokens)) {
            if (startsItem && tokens.isAny("TABLE", "VIEW")) {
                table(tokens.peek()).ifPresent(tables::add);
            }
            startsItem = tokens.is(',');
        }
        if (tables.stream().noneMatch(table -> table.table().endsWith("$storage"))) {
            tables.forEach(table -> found.add(new Use(table, BACKED_UP)));
        }
    }

    private static boolean startsQuery(Tokenizer at) {
        return at.isAny("SELECT", "WITH", "FROM") || at.is('(');
    }

    /** The table whose inserts fire a view with this query: the leftmost one, through subqueries and WITH. */
    private Optional<Destination.Table> source(Tokenizer query) {
        var named = new HashMap<String, Tokenizer>();
        Tokenizer at = query;
        for (int nesting = 0; nesting < MAX_NESTING && moveBehindFrom(at, named); nesting++) {
            if (!at.is('(')) {
                Optional<Destination.Table> table = table(at);
                Optional<Tokenizer> subquery =
                        table.filter(name -> name.database() == null).map(name -> named.remove(name.table()));
                if (subquery.isEmpty()) {
                    return at.is('(') ? Optional.empty() : table;
                }
                at = subquery.get();
            }
        }
        return Optional.empty();
    }

    /** Notes the query's named subqueries on the way. Returns false if it has no FROM. */
    private static boolean moveBehindFrom(Tokenizer at, Map<String, Tokenizer> named) {
        while (at.is('(')) {
            at.next();
        }
        for (; at.hasToken() && !at.is(')'); skip(at)) {
            if (at.accept("FROM")) {
                return true;
            }
            if (at.is("DISTINCT") && at.peek().is("FROM")) {
                at.next();
            } else if (at.isName() && at.peek().is("AS") && at.peek().peek().is('(')) {
                named.put(at.text(), at.peek().peek());
            }
        }
        return false;
    }

    /** Moves past one token, or past all that a parenthesis encloses. */
    private static void skip(Tokenizer at) {
        int depth = 0;
        do {
            depth += at.is('(') ? 1 : at.is(')') ? -1 : 0;
            at.next();
        } while (depth > 0 && at.hasToken());
    }

    private void add(Optional<Destination.Table> table, String reason) {
        table.ifPresent(target -> found.add(new Use(target, reason)));
    }

    private Optional<Destination.Table> table(Tokenizer at) {
        return name(at).flatMap(first -> at.accept('.')
                ? name(at).map(second -> new Destination.Table(first, second))
                : Optional.of(new Destination.Table(null, first)));
    }

    /** A name, or the value of a {@code {parameter:Identifier}}. */
    private Optional<String> name(Tokenizer at) {
        boolean parameter = at.accept('{');
        if (!at.isName()) {
            return Optional.empty();
        }
        String text = at.text();
        at.next();
        if (!parameter) {
            return Optional.of(text);
        }
        return at.accept(':') && at.accept("IDENTIFIER") && at.accept('}')
                ? Optional.ofNullable(parameters.get("param_" + text))
                : Optional.empty();
    }
}
