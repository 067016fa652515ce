package io.hapax.sql;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Finds the tables that a view or a RESTORE would put rows in. It visits each token of a request in turn, and looks
 * only a few ahead. One thread.
 */
final class FilledTables {
    private enum Place {
        ELSEWHERE,
        /** Between MATERIALIZED VIEW or WINDOW VIEW and its query. */
        VIEW,
        /** Between RESTORE and FROM. */
        RESTORE
    }

    private final StatementText text;
    private final List<Destination> found = new ArrayList<>();
    private Place place = Place.ELSEWHERE;
    private int depth;

    /** Tokens before this offset belong to a name, whatever keywords they look like. */
    private int nameEnd;

    FilledTables(StatementText text) {
        this.text = text;
    }

    List<Destination> found() {
        return found;
    }

    void visit(Tokenizer tokens) {
        depth += tokens.is('(') || tokens.is('{') ? 1 : tokens.is(')') || tokens.is('}') ? -1 : 0;
        if (depth > 0 || tokens.token() != Token.WORD || tokens.start() < nameEnd) {
            return;
        }
        if (Expressions.isParallelWith(tokens)) {
            place = Place.ELSEWHERE;
            return;
        }
        switch (place) {
            case ELSEWHERE -> visitStatement(tokens, tokens.peek());
            case VIEW -> visitView(tokens);
            case RESTORE -> visitRestore(tokens);
        }
    }

    private void visitStatement(Tokenizer tokens, Tokenizer next) {
        if (tokens.isAny("MATERIALIZED", "WINDOW") && next.is("VIEW")) {
            place = Place.VIEW;
            skipName(next.peek());
        } else if (tokens.is("RESTORE") && next.isAny("TABLE", "DATABASE", "ALL", "DICTIONARY", "VIEW", "TEMPORARY")) {
            place = Place.RESTORE;
        }
    }

    private void visitView(Tokenizer tokens) {
        Tokenizer next = tokens.peek();
        if (tokens.is("TO") && !(next.is("INNER") && next.peek().is("UUID"))) {
            add(text.table(next));
        } else if (tokens.is("AS")) {
            place = Place.ELSEWHERE;
        }
    }

    /** Tables left out by EXCEPT are counted too. */
    private void visitRestore(Tokenizer tokens) {
        Tokenizer next = tokens.peek();
        if (tokens.is("FROM")) {
            place = Place.ELSEWHERE;
        } else if (tokens.is("ALL")) {
            found.add(new Destination.Matching(null, null));
        } else if (tokens.isAny("TABLE", "DATABASE", "VIEW", "DICTIONARY")) {
            Destination.Table name = text.table(next);
            if (next.accept("AS")) {
                name = text.table(next);
            }
            add(name != null && tokens.is("DATABASE") ? new Destination.Matching(name.table(), null) : name);
            nameEnd = next.previousEnd();
        }
    }

    private void skipName(Tokenizer name) {
        if (name.is("IF") && name.peek().is("NOT")) {
            name.accept("IF");
            name.accept("NOT");
            name.accept("EXISTS");
        }
        Tokenizer dot = name.peek();
        nameEnd = dot.is('.') ? dot.peek().end() : name.end();
    }

    private void add(@Nullable Destination destination) {
        if (destination != null) {
            found.add(destination);
        }
    }
}
