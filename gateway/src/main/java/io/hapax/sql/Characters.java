package io.hapax.sql;

/** The classes of character that ClickHouse's lexer tells apart. */
final class Characters {
    private Characters() {}

    /** The small form of a letter. Anything else stays a non-letter. */
    static int lower(int c) {
        return c | 0x20;
    }

    static boolean isDigit(int c, boolean hex) {
        return (c >= '0' && c <= '9') || (hex && lower(c) >= 'a' && lower(c) <= 'f');
    }

    static boolean isWord(int c) {
        return (lower(c) >= 'a' && lower(c) <= 'z') || isDigit(c, false) || c == '_';
    }

    /** Whether three UTF-8 bytes, the first one highest, are a space, a joiner or the byte order mark. */
    static boolean isWideSpace(int utf8) {
        return switch (utf8) {
            case 0xE1A08E, 0xE280A8, 0xE280A9, 0xE280AF, 0xE2819F, 0xE281A0, 0xE38080, 0xEFBBBF -> true;
            default -> utf8 >= 0xE28080 && utf8 <= 0xE2808D;
        };
    }
}
