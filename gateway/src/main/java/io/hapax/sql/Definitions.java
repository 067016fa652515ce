package io.hapax.sql;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** Reads CREATE statements as ClickHouse stores them: with qualified names and evaluated engine arguments. */
public final class Definitions {
    private Definitions() {}

    /** The table after a view's {@code TO}. */
    public static Optional<TableName> viewTarget(String definition) {
        return targets(definition).stream()
                .flatMap(target -> target instanceof Destination.Table table && table.database() != null
                        ? Stream.of(table.resolve(""))
                        : Stream.empty())
                .findFirst();
    }

    /** Where a view, or an engine such as Distributed or Buffer, passes its rows on to. */
    public static List<Destination> targets(String definition) {
        byte[] text = definition.getBytes(UTF_8);
        Tokenizer tokens = Tokenizer.of(definition);
        if (!tokens.peek().is("TABLE")) {
            return Statement.parse(definition) instanceof Statement.Other view ? view.filled() : List.of();
        }
        for (int depth = 0; tokens.hasToken(); tokens.next()) {
            depth += tokens.is('(') ? 1 : tokens.is(')') ? -1 : 0;
            if (depth == 0 && tokens.is("ENGINE") && tokens.peek().is('=')) {
                return engineTarget(tokens.peek().peek());
            }
            if (depth == 0 && tokens.is("AS") && tokens.peek().peek().is('(')) {
                String call = new String(text, tokens.end(), text.length - tokens.end(), UTF_8);
                return Statement.parse("INSERT INTO FUNCTION " + call) instanceof Statement.Unfilterable function
                        ? function.destinations()
                        : List.of();
            }
        }
        return List.of();
    }

    /** The names and strings in the parentheses after an engine's name. */
    public static List<String> arguments(Tokenizer tokens) {
        var names = new ArrayList<String>();
        tokens.next();
        for (boolean listed = tokens.is('('); listed && tokens.hasToken() && !tokens.is(')'); tokens.next()) {
            if (tokens.isName() || tokens.token() == Token.STRING) {
                names.add(tokens.text());
            }
        }
        return names;
    }

    private static List<Destination> engineTarget(Tokenizer tokens) {
        if (tokens.is("QUERYRUNNER")) {
            // Its rows are statements, which it runs.
            return List.of(new Destination.Matching(null, null));
        }
        String engine = tokens.text();
        boolean known = tokens.isAny("DISTRIBUTED", "ALIAS", "BUFFER");
        int database = tokens.is("DISTRIBUTED") ? 1 : 0;
        List<String> names = arguments(tokens);
        if (!known) {
            return List.of(new Destination.Function(engine, names, false));
        }
        if (names.size() == 1) {
            String[] parts = names.get(0).split("\\.", 2);
            return List.of(
                    new Destination.Table(null, names.get(0)),
                    new Destination.Table(parts[0], parts[parts.length - 1]));
        }
        if (names.size() < database + 2) {
            return List.of();
        }
        return List.of(new Destination.Matching(
                names.get(database).isEmpty() ? null : names.get(database), names.get(database + 1)));
    }
}
