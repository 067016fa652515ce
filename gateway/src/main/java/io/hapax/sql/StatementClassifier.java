package io.hapax.sql;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/**
 * Classifies a complete request that is not one well-formed insert. INSERT INTO counts wherever it stands, so a wrapper
 * statement that a later ClickHouse adds cannot hide an insert. Used once, by one thread.
 */
final class StatementClassifier {
    static final String INTO_FUNCTION = "it inserts through a table function";

    private static final String[] READS = {
        "SELECT", "WITH", "FROM", "SHOW", "DESCRIBE", "DESC", "EXPLAIN", "EXISTS", "CHECK", "WATCH"
    };

    private static final String[] OTHERS = ("ALTER ATTACH BACKUP BEGIN COMMIT CREATE DELETE DETACH DROP EXCHANGE GRANT"
                    + " INSERT KILL MOVE OPTIMIZE RENAME REPLACE RESTORE REVOKE ROLLBACK SET SNAPSHOT START SYSTEM"
                    + " TRUNCATE UNDROP UPDATE USE")
            .split(" ", -1);

    private final StatementText text;
    private final Tokenizer tokens;
    private final FilledTables filledTables;
    private final List<Destination> inserted = new ArrayList<>();
    private final List<Transfer> transfers = new ArrayList<>();
    private boolean parallel;
    private boolean unknownPart;
    private boolean analyzes;
    private boolean fromFile;
    private boolean databaseMayChange;
    private @Nullable String ambiguity;

    StatementClassifier(StatementText text) {
        this.text = text;
        this.tokens = text.tokenize();
        this.filledTables = new FilledTables(text);
    }

    /**
     * Whether the token is a heredoc that ClickHouse might read as a name with an insert after it, which it does when
     * the closing tag lies beyond its buffer, among that insert's rows.
     */
    static boolean mayHideInsert(Tokenizer tokens) {
        return tokens.isHeredoc() && tokens.text().toLowerCase(Locale.ROOT).contains("insert");
    }

    Statement classify() {
        Tokenizer first = text.tokenize();
        readTransfer(text.tokenize());
        while (tokens.hasToken()) {
            visit(first);
        }
        String missing = text.missingParameter();
        if (missing != null) {
            return new Statement.Unresolved(missing);
        }
        if (ambiguity == null && inserted.isEmpty() && first.is("INSERT")) {
            ambiguity = "INSERT is not followed by INTO";
        }
        if (ambiguity != null) {
            return new Statement.Unsure(ambiguity);
        }
        if (first.is("EXPLAIN") && !analyzes && !parallel) {
            return new Statement.Read();
        }
        if (!inserted.isEmpty()) {
            inserted.addAll(filled());
            return new Statement.Unfilterable(reason(first), widened(inserted));
        }
        if (!parallel && startsRead(text.tokenize())) {
            return new Statement.Read();
        }
        if (!parallel && (first.isAny("USE", "SET") || onlyImpersonates(first))) {
            return new Statement.SessionChange();
        }
        if (unknownPart || !startsKnown(text.tokenize())) {
            return new Statement.Unknown();
        }
        boolean alone = !parallel && !databaseMayChange && !transfers.isEmpty();
        return new Statement.Other(widened(filled()), alone ? transfers.get(0) : null);
    }

    private void readTransfer(Tokenizer start) {
        Transfer transfer = new TransferParser(text, afterImpersonation(start)).parse();
        if (transfer != null) {
            transfers.add(transfer);
        }
    }

    private List<Destination> filled() {
        var filled = new ArrayList<>(filledTables.found());
        transfers.forEach(transfer -> filled.addAll(transfer.destinations()));
        return filled;
    }

    private static Tokenizer afterImpersonation(Tokenizer start) {
        return start.is("EXECUTE") && start.peek().is("AS")
                ? start.peek().peek().peek()
                : start;
    }

    private static boolean startsRead(Tokenizer start) {
        while (start.is('(')) {
            start.next();
        }
        return start.isAny(READS);
    }

    private static boolean startsKnown(Tokenizer start) {
        Tokenizer verb = afterImpersonation(start);
        return verb.isAny(OTHERS) || startsRead(verb);
    }

    /** Classifies the token and moves past it. */
    private void visit(Tokenizer first) {
        if (Expressions.isInsertInto(tokens)) {
            readDestination();
            return;
        }
        if (tokens.isHeredoc() && (tokens.token() == Token.ERROR || (first.is("WITH") && mayHideInsert(tokens)))) {
            ambiguity = "a $tag$ could be a name or the start of a string; use ordinary quotes";
        }
        if (Expressions.isParallelWith(tokens)) {
            parallel = true;
            unknownPart |= !startsKnown(tokens.peek().peek());
            readTransfer(tokens.peek().peek());
        }
        analyzes |= tokens.is("ANALYZE");
        fromFile |= tokens.is("INFILE");
        databaseMayChange |= tokens.is("USE")
                || (tokens.is("EXECUTE") && tokens.peek().is("AS"))
                || SettingsParser.precedes(tokens, "database");
        filledTables.visit(tokens);
        tokens.next();
    }

    private void readDestination() {
        tokens.next();
        tokens.next();
        tokens.accept("TABLE");
        Destination destination = tokens.accept("FUNCTION") ? TableFunctions.read(text, tokens) : text.table(tokens);
        if (destination == null) {
            ambiguity = "INSERT INTO is not followed by a table or a table function";
        } else {
            inserted.add(destination);
        }
    }

    private static boolean onlyImpersonates(Tokenizer first) {
        Tokenizer as = first.peek();
        Tokenizer rest = as.peek().peek();
        return first.is("EXECUTE") && as.is("AS") && (rest.is(';') || !rest.hasToken());
    }

    private String reason(Tokenizer first) {
        if (parallel) {
            return "it is combined with another statement by PARALLEL WITH";
        } else if (first.is("EXECUTE")) {
            return "it runs under EXECUTE AS";
        } else if (first.is("EXPLAIN")) {
            return "EXPLAIN ANALYZE runs what it explains";
        } else if (fromFile) {
            return "it reads FROM INFILE; send the file as the request's body";
        }
        return "it is not a single INSERT INTO table [(columns)] [SETTINGS ...] followed by VALUES, FORMAT or SELECT";
    }

    /** Beside a USE or the setting {@code database}, or under another account, a name without a database may be in any. */
    private List<Destination> widened(List<Destination> destinations) {
        return destinations.stream()
                .map(destination ->
                        databaseMayChange && destination instanceof Destination.Table table && table.database() == null
                                ? new Destination.Matching(null, table.table())
                                : destination)
                .toList();
    }
}
