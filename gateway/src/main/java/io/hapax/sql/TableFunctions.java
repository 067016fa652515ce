package io.hapax.sql;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Reads the function of an INSERT INTO FUNCTION, and judges which tables it might lead back to. */
final class TableFunctions {
    /** These write files or nothing, and a file is often named after the table that it was exported from. */
    private static final Pattern WRITES_NO_TABLE =
            Pattern.compile("null|file|s3|gcs|oss|cosn|hdfs|azureblobstorage|sqlite|(iceberg|deltalake)\\w*");

    private TableFunctions() {}

    /** Reads {@code name(arguments)}. */
    static Destination.@Nullable Function read(StatementText text, Tokenizer tokens) {
        String name = text.name(tokens);
        if (name == null || !tokens.is('(')) {
            return null;
        }
        List<String> arguments = new ArrayList<>();
        boolean namedCollection = tokens.peek().isName() && !name.startsWith("cluster");
        boolean expression = false;
        Expressions walk = new Expressions(tokens);
        for (walk.step(); walk.isNested() && tokens.hasToken(); walk.step()) {
            if (tokens.is('{')) {
                String value = text.plainParameter(tokens);
                expression |= value == null;
                arguments.add(value == null ? "" : value);
            } else if (tokens.isName() || tokens.token() == Token.STRING) {
                arguments.add(tokens.text());
                namedCollection &= !(tokens.is("TABLE") && tokens.peek().is('='));
            } else if (tokens.is('(')) {
                // A call without arguments, such as currentDatabase() or rand(), spells no table's name.
                expression |= !tokens.peek().is(')');
            } else if (tokens.token() != Token.NUMBER) {
                expression |= ",.=:})".indexOf(text.at(tokens.start())) < 0;
            }
        }
        return walk.isNested()
                ? null
                : new Destination.Function(name, List.copyOf(arguments), expression || namedCollection);
    }

    static boolean mayWrite(Destination.Function function, String table) {
        String name = function.name().toLowerCase(Locale.ROOT);
        if (WRITES_NO_TABLE.matcher(name).matches()) {
            return false;
        }
        if (function.computed()) {
            return true;
        }
        if (name.equals("url")) {
            // It posts to the address, which in ClickHouse's case needs a parameter to say what to do with the rows.
            return function.arguments().stream().anyMatch(argument -> argument.contains("query="));
        }
        return function.arguments().stream()
                .anyMatch(argument -> argument.equals(table) || argument.endsWith("." + table));
    }
}
