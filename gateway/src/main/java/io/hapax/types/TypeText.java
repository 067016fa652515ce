package io.hapax.types;

import static io.hapax.types.TypeParser.require;

import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;

/** The quotes and commas in a type's name. Anything malformed throws {@link IllegalArgumentException}. */
final class TypeText {
    private static final String ESCAPES = "bfnrt0\\'`";
    private static final String ESCAPED = "\b\f\n\r\t\0\\'`";

    /** The first word of each name and alias that ClickHouse has for a type, in any case; or a quote or a comment. */
    private static final Pattern TYPE_START = Pattern.compile("""
            (?ix) \\s* (?: [`"/\\#] | -- | \\P{ASCII} (?<= [\\p{Z}\\p{C}\\p{Pi}] )
            | (?: u?int\\d* | integer | (?:tiny|small|medium|big|long)(?:int|text|blob) | (?:un)?signed | bit | byte
            | b?float\\d* | double | single | real | dec | decimal\\d* | numeric | fixed | bool | boolean
            | (?:fixed)?string | n?(?:var)?char2? | character | national | text | (?:var)?binary | [bc]lob | bytea
            | date\\d* | (?:date)?time\\d* | timestamp | year | interval[a-z]+ | enum\\d* | set | uuid | (?:ipv|inet)[46]
            | nothing | nullable | lowcardinality | array | map | tuple | nested | variant | dynamic | json | object | qbit
            | (?:simple)?aggregatefunction | (?:multi)?(?:point|linestring|polygon) | ring | geometry ) (?!\\w) )""");

    private TypeText() {}

    static boolean mightNameType(String text) {
        return TYPE_START.matcher(text).lookingAt();
    }

    /** The arguments between a pair of brackets, of which there is at least one. */
    static List<String> split(String text) {
        var arguments = new ArrayList<String>();
        int start = 0;
        int depth = 0;
        int at = 0;
        while (at < text.length()) {
            char c = text.charAt(at);
            if (c == '(') {
                depth++;
            } else if (c == ')') {
                require(--depth >= 0);
            } else if (c == ',' && depth == 0) {
                arguments.add(text.substring(start, at).trim());
                start = at + 1;
            } else {
                require("\"/#$".indexOf(c) < 0 && !text.startsWith("--", at)); // other quotes, and comments
            }
            at = c == '\'' || c == '`' ? quoteEnd(text, at) : at + 1;
        }
        arguments.add(text.substring(start).trim());
        require(depth == 0 && !arguments.contains(""));
        return arguments;
    }

    /** Where the label of {@code label Type} ends, or 0 if there is only a type. */
    static int labelEnd(String argument) {
        if (argument.startsWith("`")) {
            return quoteEnd(argument, 0);
        }
        int at = 0;
        while (at < argument.length() && argument.charAt(at) > ' ' && argument.charAt(at) != '(') {
            require(argument.charAt(at++) != '`');
        }
        String rest = argument.substring(at).trim();
        return rest.isEmpty() || rest.startsWith("(") ? 0 : at;
    }

    static String label(String argument, int labelEnd) {
        String label = argument.substring(0, labelEnd);
        return label.startsWith("`") ? unquote(label) : label;
    }

    static String unquote(String quoted) {
        require((quoted.startsWith("'") || quoted.startsWith("`")) && quoteEnd(quoted, 0) == quoted.length());
        var text = new StringBuilder();
        int at = 1;
        while (at < quoted.length() - 1) {
            char c = quoted.charAt(at++);
            if (c == '\\') {
                int escape = ESCAPES.indexOf(quoted.charAt(at++));
                require(escape >= 0);
                c = ESCAPED.charAt(escape);
            }
            text.append(c);
        }
        return text.toString();
    }

    private static int quoteEnd(String text, int open) {
        int at = open + 1;
        while (at < text.length() && text.charAt(at) != text.charAt(open)) {
            at += text.charAt(at) == '\\' ? 2 : 1;
        }
        require(at < text.length());
        return at + 1;
    }
}
