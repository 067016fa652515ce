package io.hapax.scan;

import io.hapax.types.ColumnType;
import org.jspecify.annotations.Nullable;

/**
 * Skips JSON values. ClickHouse parses a value by its column's type. Given well-formed JSON it
 * either stops where the value ends or fails, except where {@link JsonTimes} says.
 */
final class JsonValues {
    private static final boolean[] IN_BARE_VALUE = new boolean[256];

    static {
        "0123456789+-.eEtrufalsnNIiy".chars().forEach(c -> IN_BARE_VALUE[c] = true);
    }

    private JsonValues() {}

    static int skip(Input in, int at, @Nullable JsonTimes times) {
        return skip(in, at, times, 0);
    }

    private static int skip(Input in, int at, @Nullable JsonTimes times, int depth) {
        byte first = in.at(at);
        if (first == '"') {
            int end = skipString(in, at);
            if (times != null) {
                times.checkString(in, at + 1, end - 1);
            }
            return end;
        }
        return isContainer(first) ? skipContainer(in, at, times, depth + 1) : skipBare(in, at);
    }

    static boolean isContainer(byte first) {
        return first == '[' || first == '{';
    }

    /** Throws StopScan unless ClickHouse is sure to find no fault with a value that {@link #skip} has passed. */
    static void requireWellFormed(Input in, int from, int to) {
        for (int at = from, end; at < to; at = end) {
            if (in.bytes[at] == '"') {
                end = skipString(in, at);
                if (Escapes.JSON.occurIn(in, at + 1, end - 1)) {
                    var unused = Escapes.JSON.decode(in, at + 1, end - 1);
                }
            } else if (IN_BARE_VALUE[in.bytes[at] & 0xFF]) {
                end = skipBare(in, at);
                boolean word = in.spells(at, end, "true") || in.spells(at, end, "false") || in.spells(at, end, "null");
                Scan.require(word || Literal.number(in, at) == end, FallbackReason.SYNTAX);
            } else {
                end = at + 1;
            }
        }
    }

    /** The end of the string whose opening quote is at {@code open}. */
    static int skipString(Input in, int open) {
        int at = in.find(open + 1, '"', '\\');
        return in.at(at) == '"' ? at + 1 : skipFromEscape(in, at);
    }

    private static int skipFromEscape(Input in, int from) {
        int at = from;
        while (in.at(at) != '"') {
            at = in.find(skipEscape(in, at), '"', '\\');
        }
        return at + 1;
    }

    private static int skipEscape(Input in, int at) {
        in.hasEscapes = true;
        if (in.at(at + 1) != 'u') {
            return at + 2;
        }
        int end = in.advance(at, 6);
        Scan.require(UuidAndIp.hex4(in.bytes, at + 2) >= 0, FallbackReason.SYNTAX); // ClickHouse takes any four bytes
        return end;
    }

    static int skipBare(Input in, int from) {
        int at = from - 1;
        do {
            at = in.skipDecimal(at + 1);
        } while (IN_BARE_VALUE[in.at(at) & 0xFF]);
        Scan.require(at > from, FallbackReason.SYNTAX);
        return at;
    }

    private static int skipContainer(Input in, int open, @Nullable JsonTimes times, int depth) {
        Scan.require(depth <= ColumnType.MAX_DEPTH, FallbackReason.LIMIT);
        boolean object = in.bytes[open] == '{';
        char close = object ? '}' : ']';
        int at = in.skipWhitespace(open + 1);
        if (in.at(at) == close) {
            return at + 1;
        }
        for (int index = 0; ; index++) {
            JsonTimes inner;
            if (object) {
                int name = in.expect(at, '"');
                int nameEnd = skipString(in, at);
                inner = times == null ? null : times.member(in, name, nameEnd - 1);
                at = skipColon(in, nameEnd);
            } else {
                inner = times == null ? null : times.item(index);
            }
            at = in.skipWhitespace(skip(in, at, inner, depth));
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
}
