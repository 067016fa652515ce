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
    /**
     * One table or database that the statement uses so.
     *
     * @param reason worded to follow "the primary-key table T"
     * @param dropsDatabase whether the whole statement is a plain DROP DATABASE, which is fine once the table is dropped
     */
    public record Use(Destination target, String reason, boolean dropsDatabase) {
        Use(Destination target, String reason) {
            this(target, reason, false);
        }
    }

    private static final String RENAMED = "cannot be renamed or exchanged";
    private static final String DATABASE_RENAMED = "cannot move to another database, so its database cannot be renamed";
    private static final String DROPPED = "must be dropped by a plain DROP TABLE that names it alone";
    private static final String REPLACED = "cannot be replaced; drop it first";
    private static final String OUTSIDE = "has its rows in the hapax database, in the table `DATABASE.TABLE$storage`";
    private static final String MERGES = OUTSIDE + "; name that";
    private static final String BACKED_UP = OUTSIDE + "; add DATABASE hapax to the backup";
    private static final String LEFT_BEHIND = OUTSIDE + "; drop or truncate the table by itself first";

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
        boolean first = !in.accept("EXECUTE", "AS");
        if (!first) {
            tokens.next();
        }
        for (; tokens.hasToken(); first = false) {
            readStatement(first);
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

    /** @param first whether nothing comes before it */
    private void readStatement(boolean first) {
        if (in.accept("RENAME", "DATABASE")) {
            in.accept("IF", "EXISTS");
            name(tokens).ifPresent(name -> found.add(new Use(new Destination.Matching(name, null), DATABASE_RENAMED)));
        } else if (in.accept("DROP", "DATABASE")) {
            readDatabaseRemoval(first);
        } else if (in.accept("TRUNCATE", "DATABASE")
                || in.accept("TRUNCATE", "ALL", "TABLES", "FROM")
                || in.accept("TRUNCATE", "TABLES", "FROM")) {
            readDatabaseRemoval(false);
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

    private void readDatabaseRemoval(boolean mayBePlain) {
        in.accept("IF", "EXISTS");
        Optional<String> database = name(tokens);
        var unused = in.accept("SYNC") || in.accept("NO", "DELAY");
        boolean plain = mayBePlain
                && (!tokens.hasToken() || (tokens.is(';') && !tokens.peek().hasToken()));
        database.ifPresent(name -> found.add(new Use(new Destination.Matching(name, null), LEFT_BEHIND, plain)));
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
        var items = new ArrayList<Destination>();
        boolean hasStorage = false;
        boolean startsItem = true;
        for (; isInStatement() && !tokens.is("TO"); skip(tokens)) {
            if (startsItem && tokens.isAny("TABLE", "VIEW")) {
                Optional<Destination.Table> table = table(tokens.peek());
                table.ifPresent(items::add);
                hasStorage |= table.filter(named -> named.table().endsWith("$storage"))
                        .isPresent();
            } else if (startsItem && tokens.is("DATABASE")) {
                Optional<String> database = name(tokens.peek());
                database.ifPresent(name -> items.add(new Destination.Matching(name, null)));
                hasStorage |= database.equals(Optional.of("hapax"));
            }
            startsItem = tokens.is(',');
        }
        if (!hasStorage) {
            items.forEach(item -> found.add(new Use(item, BACKED_UP)));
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
