package io.hapax.sql;

import java.util.Collection;
import java.util.stream.Collectors;

/** Quotes text so that it stays text in the SQL that the gateway writes. */
public final class Sql {
    private Sql() {}

    public static String identifier(String name) {
        return quote(name, '`');
    }

    /** The names, quoted and separated by commas. */
    public static String identifiers(Collection<String> names) {
        return names.stream().map(Sql::identifier).collect(Collectors.joining(", "));
    }

    public static String literal(String text) {
        return quote(text, '\'');
    }

    /** The texts as an array literal. */
    public static String literals(Collection<String> texts) {
        return texts.stream().map(Sql::literal).collect(Collectors.joining(", ", "[", "]"));
    }

    private static String quote(String text, char mark) {
        return mark + text.replace("\\", "\\\\").replace(String.valueOf(mark), "\\" + mark) + mark;
    }
}
