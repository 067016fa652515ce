package io.hapax.sql;

import io.hapax.sql.Transfer.Selector;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Reads one statement as a {@link Transfer}, up to its end or a PARALLEL WITH. Used once, by one thread. */
final class TransferParser {
    /** The commands of ALTER TABLE in 26.12 that bring in no rows. */
    private static final String[] OTHER_COMMANDS = ("ADD ALTER APPLY CLEAR COMMENT DELETE DETACH DROP FETCH FORGET"
                    + " FREEZE MATERIALIZE MODIFY MOVE REMOVE RENAME RESET REWRITE UNFREEZE UNLOCK UPDATE")
            .split(" ", -1);

    private final StatementText text;
    private final Tokenizer tokens;

    TransferParser(StatementText text, Tokenizer start) {
        this.text = text;
        this.tokens = start;
    }

    /** Null for any other statement. */
    @Nullable
    Transfer parse() {
        if (tokens.accept("ALTER")) {
            return tokens.accept("TABLE") ? alter() : null;
        }
        if (tokens.isAny("RENAME", "EXCHANGE")) {
            return renames();
        }
        boolean mayCreate = tokens.accept("CREATE");
        tokens.accept("OR");
        boolean mayReplace = tokens.accept("REPLACE");
        return (mayCreate || mayReplace) && tokens.accept("TABLE") ? creation(mayCreate, mayReplace) : null;
    }

    private boolean atEnd() {
        return !tokens.hasToken() || tokens.is(';') || Expressions.isParallelWith(tokens);
    }

    private void skipIf(String... condition) {
        if (tokens.is("IF") && tokens.peek().is(condition[0])) {
            tokens.next();
            Arrays.stream(condition).forEach(word -> tokens.next());
        }
    }

    private boolean skipOnCluster() {
        boolean found = tokens.accept("ON");
        if (found) {
            tokens.next();
            Expressions.skipGroup(tokens);
        }
        return found;
    }

    private @Nullable Transfer alter() {
        Destination.Table table = text.table(tokens);
        if (table == null) {
            return null;
        }
        boolean onCluster = skipOnCluster();
        if (!onCluster && tokens.is("DETACH") && tokens.peek().isAny("PARTITION", "PART")) {
            tokens.next();
            Selector selector = selector();
            if (selector != null && (atEnd() || tokens.is("SETTINGS"))) {
                return new Transfer.Detach(table, selector);
            }
        } else if (!startsCommand(tokens.is('(') ? tokens.peek() : tokens)) {
            return new Transfer.Opaque(List.of(table), "the gateway does not know this command of ALTER TABLE");
        }
        var moves = new ArrayList<Transfer.Move>();
        while (!atEnd()) {
            boolean brings =
                    tokens.isAny("ATTACH", "REPLACE", "MOVE") && tokens.peek().isAny("PARTITION", "PART");
            if (!brings) {
                tokens.next();
            } else if (!readMove(table, moves)) {
                return new Transfer.Opaque(
                        List.of(new Destination.Matching(null, null)), "the gateway cannot read which parts it means");
            }
        }
        return moves.isEmpty() ? null : new Transfer.Parts(moves);
    }

    private static boolean startsCommand(Tokenizer first) {
        return first.isAny(OTHER_COMMANDS)
                || (first.isAny("ATTACH", "REPLACE") && first.peek().isAny("PARTITION", "PART"));
    }

    private boolean readMove(Destination.Table altered, List<Transfer.Move> moves) {
        boolean replaces = tokens.is("REPLACE");
        boolean leaves = tokens.is("MOVE");
        tokens.next();
        Selector selector = selector();
        if (selector == null) {
            return false;
        }
        if (leaves ? !(tokens.accept("TO") && tokens.accept("TABLE")) : !tokens.accept("FROM")) {
            return leaves || moves.add(new Transfer.Move(null, altered, selector, false));
        }
        Destination.Table other = text.table(tokens);
        return other != null
                && moves.add(new Transfer.Move(leaves ? altered : other, leaves ? other : altered, selector, replaces));
    }

    /** Starts on PARTITION or PART. */
    private @Nullable Selector selector() {
        boolean part = tokens.is("PART");
        tokens.next();
        if (!part && tokens.accept("ALL")) {
            return new Selector(Selector.Kind.ALL, "");
        }
        if (part || tokens.accept("ID")) {
            String name = tokens.token() == Token.STRING
                    ? tokens.text()
                    : tokens.is('{') ? text.plainParameter(tokens) : null;
            Expressions.skipGroup(tokens);
            return name == null ? null : new Selector(part ? Selector.Kind.PART : Selector.Kind.PARTITION_ID, name);
        }
        int start = tokens.start();
        while (!atEnd() && !tokens.is(',') && !tokens.is(')') && !tokens.isAny("FROM", "TO", "SETTINGS")) {
            Expressions.skipGroup(tokens);
        }
        return tokens.start() == start
                ? null
                : new Selector(Selector.Kind.PARTITION, text.slice(start, tokens.previousEnd()));
    }

    private @Nullable Transfer renames() {
        boolean exchanges = tokens.is("EXCHANGE");
        tokens.next();
        boolean ofDatabases = tokens.is("DATABASE");
        if (tokens.isAny("TABLE", "TABLES", "DATABASE", "DICTIONARY", "DICTIONARIES")) {
            tokens.next();
        }
        var steps = new ArrayList<Transfer.Rename>();
        do {
            skipIf("EXISTS");
            Destination.Table from = text.table(tokens);
            Destination.Table to = tokens.accept(exchanges ? "AND" : "TO") ? text.table(tokens) : null;
            if (from == null || to == null) {
                return new Transfer.Opaque(
                        List.of(new Destination.Matching(null, null)), "the gateway cannot read which tables it means");
            }
            steps.add(new Transfer.Rename(from, to));
        } while (tokens.accept(','));
        return new Transfer.Renames(steps, exchanges, ofDatabases);
    }

    private @Nullable Transfer creation(boolean mayCreate, boolean mayReplace) {
        skipIf("NOT", "EXISTS");
        Destination.Table table = text.table(tokens);
        int nameEnd = tokens.previousEnd();
        boolean onCluster = skipOnCluster();
        boolean filled = false;
        while (!atEnd()) {
            Tokenizer next = tokens.peek();
            if (!filled && tokens.is("EMPTY") && next.is("AS")) {
                return null;
            }
            filled |= (tokens.is("AS") && (next.isAny("SELECT", "WITH", "FROM") || next.is('(')))
                    || (tokens.is("CLONE") && next.is("AS"));
            Expressions.skipGroup(tokens);
        }
        if (table == null || !filled) {
            return null;
        }
        String definition = text.slice(nameEnd, tokens.previousEnd());
        String unfilterable = onCluster
                ? "it fills the table ON CLUSTER; fill another table, and EXCHANGE the two"
                : text.unfilterable();
        return unfilterable == null
                ? new Transfer.Creation(table, mayCreate, mayReplace, definition)
                : new Transfer.Opaque(List.of(table), unfilterable);
    }
}
