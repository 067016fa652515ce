package io.hapax.scan;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.types.Column;
import io.hapax.types.ColumnType;
import io.hapax.types.ColumnType.Kind;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;

/**
 * The SQL literals of one type that ClickHouse reads directly, without its expression parser. Values is made of them,
 * and so are arrays, maps and tuples in TSV. Immutable.
 */
final class Literal {
    /** What stands there is something else. */
    static final int NO_MATCH = -1;

    private static final Pattern PLAIN_STRING = Pattern.compile("'[^'\\\\\\uFFFD]*'");
    private static final Pattern SMALL_INTEGER = Pattern.compile("0|-?[1-9][0-9]{0,6}");
    private static final Pattern TRUTH = Pattern.compile("true|false|0|1");
    private static final Pattern NOTHING = Pattern.compile("(?!)");

    private final Kind kind;
    private final boolean integral;
    private final boolean text;
    private final boolean nullable;
    private final boolean bestEffort;
    private final Literal[] elements;
    private final NameIndex enumNames;

    /** ClickHouse cuts out a Variant or Dynamic value before it parses it, and then knows no doubled quotes. */
    private final boolean doubledQuotes;

    Literal(ColumnType type, ParseSettings settings) {
        this(type, settings.bestEffort(), true);
    }

    private Literal(ColumnType type, boolean bestEffort, boolean direct) {
        ColumnType plain = type.plain();
        kind = plain.kind();
        integral = kind == Kind.UNSIGNED || kind == Kind.SIGNED || kind == Kind.DATE_TIME || kind == Kind.DATE_TIME64;
        text = kind == Kind.STRING || kind == Kind.FIXED_STRING || kind == Kind.JSON || kind == Kind.DYNAMIC;
        nullable = type.nullable() || kind == Kind.VARIANT || kind == Kind.DYNAMIC;
        this.bestEffort = bestEffort;
        doubledQuotes = direct && (kind == Kind.STRING || kind == Kind.FIXED_STRING || kind == Kind.ENUM);
        elements = plain.elements().stream()
                .map(element -> new Literal(element, bestEffort, direct && kind != Kind.VARIANT))
                .toArray(Literal[]::new);
        enumNames = new NameIndex(List.copyOf(plain.parameters().enumValues().keySet()));
    }

    /** The column's DEFAULT, if it is a literal that a cast to the type and a {@link ValueReader} are sure to read alike. */
    static Optional<Input> defaultOf(Column column, ColumnType type) {
        Pattern certain = switch (type.plain().kind()) {
            case STRING, FIXED_STRING, ENUM -> PLAIN_STRING;
            case SIGNED, UNSIGNED, DECIMAL, FLOAT -> SMALL_INTEGER;
            case BOOL -> TRUTH;
            default -> NOTHING;
        };
        byte[] text = column.expression().getBytes(UTF_8);
        return column.kind() == Column.Kind.DEFAULT
                        && certain.matcher(column.expression()).matches()
                ? Optional.of(new Input(text, text.length, true))
                : Optional.empty();
    }

    /** The end of a number with perhaps a minus, a fraction and an exponent, or {@link #NO_MATCH}. */
    static int number(Input in, int at) {
        return fractional(in, afterMinus(in, at));
    }

    /** The end of a keyword, which is given in lower case and may be written in any; or {@link #NO_MATCH}. */
    static int keyword(Input in, int at, String word) {
        for (int i = 0; i < word.length(); i++) {
            if ((in.at(at + i) | 0x20) != word.charAt(i)) {
                return NO_MATCH;
            }
        }
        return at + word.length();
    }

    /** The end of the literal at {@code at}, or {@link #NO_MATCH}. The caller checks what follows. */
    int skip(Input in, int at) {
        return skip(in, at, 0);
    }

    private int skip(Input in, int at, int depth) {
        if (integral && Input.isDigit(in.at(at))) {
            return in.skipDigits(at);
        }
        return text && in.at(at) == '\'' ? skipQuoted(in, at) : skipOther(in, at, depth);
    }

    private int skipOther(Input in, int at, int depth) {
        int nullEnd = nullable ? keyword(in, at, "null") : NO_MATCH;
        if (nullEnd != NO_MATCH) {
            return nullEnd;
        }
        if (in.at(at) == '\'' && kind != Kind.VARIANT) {
            int end = skipQuoted(in, at);
            return takesQuoted(in, at + 1, end - 1) ? end : NO_MATCH;
        }
        return switch (kind) {
            case SIGNED -> digits(in, afterMinus(in, at));
            case DECIMAL -> number(in, at);
            case FLOAT -> floating(in, afterMinus(in, at));
            case BOOL -> truth(in, at);
            case ARRAY -> container(in, at, '[', ']', depth);
            case MAP -> container(in, at, '{', '}', depth);
            case TUPLE -> container(in, at, '(', ')', depth);
            case VARIANT -> longestAlternative(in, at, depth);
            case DYNAMIC -> anything(in, at, depth);
            default -> NO_MATCH;
        };
    }

    private int skipQuoted(Input in, int open) {
        int at = in.find(open + 1, '\'', '\\');
        while (in.at(at) != '\'' || (doubledQuotes && in.at(at + 1) == '\'')) {
            in.hasEscapes = true;
            at = in.find(in.bytes[at] == '\'' ? at + 2 : Escapes.skipBackslash(in, at), '\'', '\\');
        }
        return at + 1;
    }

    private boolean takesQuoted(Input in, int from, int to) {
        return switch (kind) {
            case DATE, DATE32, DATE_TIME, DATE_TIME64, TIME ->
                DateTimes.wellFormed(kind, bestEffort, in.bytes, from, to);
            case UUID ->
                DateTimes.wellFormed(kind, bestEffort, in.bytes, from, to) && !Escapes.SQL.occurIn(in, from, to);
            case IPV4, IPV6 -> !Escapes.SQL.occurIn(in, from, to);
            case ENUM -> Escapes.SQL.find(enumNames, in, from, to) != NameIndex.ABSENT;
            default -> false;
        };
    }

    private static int afterMinus(Input in, int at) {
        return in.at(at) == '-' ? at + 1 : at;
    }

    private static int digits(Input in, int at) {
        return Input.isDigit(in.at(at)) ? in.skipDigits(at) : NO_MATCH;
    }

    private static int fractional(Input in, int from) {
        int at = digits(in, from);
        if (at != NO_MATCH && in.at(at) == '.') {
            at = digits(in, at + 1);
        }
        if (at != NO_MATCH && (in.at(at) | 0x20) == 'e') {
            at = digits(in, in.at(at + 1) == '+' ? at + 2 : afterMinus(in, at + 1));
        }
        return at;
    }

    private static int floating(Input in, int at) {
        if (Input.isDigit(in.at(at))) {
            return fractional(in, at);
        }
        return Math.max(keyword(in, at, "nan"), Math.max(keyword(in, at, "inf"), keyword(in, at, "infinity")));
    }

    private static int truth(Input in, int at) {
        return Math.max(keyword(in, at, "true"), keyword(in, at, "false"));
    }

    private int longestAlternative(Input in, int at, int depth) {
        int end = NO_MATCH;
        for (Literal alternative : elements) {
            end = Math.max(end, alternative.skip(in, at, depth));
        }
        return end;
    }

    private int anything(Input in, int at, int depth) {
        return switch (in.bytes[at]) {
            case '[' -> container(in, at, '[', ']', depth);
            case '{' -> container(in, at, '{', '}', depth);
            case '(' -> container(in, at, '(', ')', depth);
            default -> Math.max(floating(in, afterMinus(in, at)), truth(in, at));
        };
    }

    private int container(Input in, int from, char open, char close, int depth) {
        Scan.require(depth < ColumnType.MAX_DEPTH, FallbackReason.LIMIT);
        if (in.bytes[from] != open) {
            return NO_MATCH;
        }
        int at = in.skipWhitespace(from + 1);
        if (in.at(at) == close && open != '(') {
            return at + 1;
        }
        for (int count = 1; ; count++) {
            boolean mapKey = open == '{' && (count & 1) == 1;
            int place = open == '(' ? count - 1 : open == '{' && !mapKey ? 1 : 0;
            Literal element = kind == Kind.DYNAMIC ? this : elements[place];
            int end = element.skip(in, at, depth + 1);
            if (end == NO_MATCH) {
                return NO_MATCH;
            }
            at = in.skipWhitespace(end);

            boolean last = kind == Kind.TUPLE ? count == elements.length : in.at(at) == close && !mapKey;
            if (in.at(at) != (last ? close : mapKey ? ':' : ',')) {
                return NO_MATCH;
            }
            if (last) {
                return at + 1;
            }
            at = in.skipWhitespace(at + 1);
        }
    }
}
