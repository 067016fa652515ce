package io.hapax.scan;

import io.hapax.rows.KeysBuilder;
import io.hapax.types.ColumnType;
import io.hapax.types.ColumnType.Kind;
import org.jspecify.annotations.Nullable;

/**
 * Skips JSON values and reads keys from them. ClickHouse parses a value by its column's type. Given well-formed JSON it
 * either stops where the value ends or fails, except for some readers of times, whose strings are checked here.
 */
final class JsonValues {
    private static final boolean[] IN_BARE_VALUE = new boolean[256];

    static {
        "0123456789+-.eEtrufalsnNIiy".chars().forEach(c -> IN_BARE_VALUE[c] = true);
    }

    private JsonValues() {}

    /** The kind, if any, whose form the strings in a value of this type must have. */
    static @Nullable Kind checkedKind(ColumnType type, ParseSettings settings) {
        if (type.kind() == Kind.JSON || type.kind() == Kind.VARIANT) {
            return null; // ClickHouse cuts these out before it parses them
        }
        // A quote is followed by no digit, and is none itself, which is enough to stop the readers of dates and UUIDs.
        if (type.kind() == Kind.TIME || (!settings.bestEffort() && isDateTime(type.kind()))) {
            return type.kind();
        }
        for (ColumnType element : type.elements()) {
            Kind kind = checkedKind(element, settings);
            if (kind != null) {
                return kind;
            }
        }
        return null;
    }

    private static boolean isDateTime(Kind kind) {
        return kind == Kind.DATE_TIME || kind == Kind.DATE_TIME64;
    }

    static int skip(Input in, int at, @Nullable Kind checked) {
        return skip(in, at, checked, 0);
    }

    private static int skip(Input in, int at, @Nullable Kind checked, int depth) {
        byte first = in.at(at);
        if (first == '"') {
            int end = skipString(in, at);
            Stop.require(
                    checked == null || Moments.wellFormed(checked, false, in.bytes, at + 1, end - 1), Decline.SYNTAX);
            return end;
        }
        return first == '[' || first == '{' ? skipContainer(in, at, checked, depth + 1) : skipBare(in, at);
    }

    /** The end of the string whose opening quote is at {@code open}. */
    static int skipString(Input in, int open) {
        int at = in.find(open + 1, '"', '\\');
        while (in.at(at) != '"') {
            at = in.find(skipEscape(in, at), '"', '\\');
        }
        return at + 1;
    }

    private static int skipEscape(Input in, int at) {
        if (in.at(at + 1) != 'u') {
            return at + 2;
        }
        int end = in.advance(at, 6);
        Stop.require(Identifiers.hex4(in.bytes, at + 2) >= 0, Decline.SYNTAX); // ClickHouse takes any four bytes
        return end;
    }

    private static int skipBare(Input in, int from) {
        int at = Numbers.digitsEnd(in.bytes, from, in.limit);
        while (IN_BARE_VALUE[in.at(at) & 0xFF]) {
            at++;
        }
        Stop.require(at > from, Decline.SYNTAX);
        return at;
    }

    private static int skipContainer(Input in, int open, @Nullable Kind checked, int depth) {
        Stop.require(depth <= ColumnType.MAX_DEPTH, Decline.LIMIT);
        boolean object = in.bytes[open] == '{';
        char close = object ? '}' : ']';
        int at = in.skipWhitespace(open + 1);
        if (in.at(at) == close) {
            return at + 1;
        }
        while (true) {
            if (object) {
                in.expect(at, '"');
                at = skipColon(in, skip(in, at, checked, depth));
            }
            at = in.skipWhitespace(skip(in, at, checked, depth));
            if (in.at(at) != ',') {
                return in.expect(at, close);
            }
            at = in.skipWhitespace(at + 1);
        }
    }

    /** The start of the value after a name. */
    static int skipColon(Input in, int nameEnd) {
        return in.skipWhitespace(in.expect(in.skipWhitespace(nameEnd), ':'));
    }

    static void putKey(KeyColumn column, Input in, int from, int to, KeysBuilder out) {
        Kind kind = column.type.kind();
        if (in.bytes[from] == '"') {
            Stop.require(kind != Kind.BOOL, Decline.KEY_SPELLING);
            Escapes.JSON.putKey(column, in, from + 1, to - 1, out);
        } else if (in.spells(from, to, "null")) {
            column.putNull(out);
        } else {
            boolean bare = switch (kind) {
                case SIGNED, UNSIGNED, DECIMAL, BOOL -> true;
                case STRING, DATE_TIME -> Numbers.digitsEnd(in.bytes, from, to) == to;
                default -> false;
            };
            Stop.require(bare, Decline.KEY_SPELLING);
            column.putText(in.bytes, from, to, out);
        }
    }
}
