package io.hapax.scan;

import io.hapax.rows.BinaryBuffer;
import java.util.Arrays;

/** The ways in which text formats write awkward bytes inside a string. Unusual escapes throw StopScan. */
enum Escapes {
    JSON('\\', "\"\\/bfnrt", "\"\\/\b\f\n\r\t"),
    TSV('\\', "\\'bfnrt0\n", "\\'\b\f\n\r\t\0\n"),
    /** A quote may also be doubled. */
    SQL('\'', "\\'bfnrt0", "\\'\b\f\n\r\t\0"),
    CSV('"', "", "");

    private final char mark;
    private final String letters;
    private final String meanings;

    Escapes(char mark, String letters, String meanings) {
        this.mark = mark;
        this.letters = letters;
        this.meanings = meanings;
    }

    /** The end of the backslash escape at {@code at} in TSV or SQL. ClickHouse takes any two bytes after an x. */
    static int skipBackslash(Input in, int at) {
        in.hasEscapes = true;
        if (in.at(at + 1) != 'x') {
            return at + 2;
        }
        int end = in.advance(at, 4);
        Scan.require(UuidAndIp.hex2(in.bytes, at + 2) >= 0, FallbackReason.SYNTAX);
        return end;
    }

    /** Puts the value that is written, without its quotes, at {@code [from, to)}. */
    void put(ValueReader reader, Input in, int from, int to, BinaryBuffer out) {
        if (in.hasEscapes && reader.takesEscapes() && occurIn(in, from, to)) {
            byte[] text = decode(in, from, to);
            reader.putText(text, 0, text.length, out);
        } else {
            reader.putText(in.bytes, from, to, out);
        }
    }

    /** The place among the names of the string at {@code [from, to)}. */
    int find(NameIndex names, Input in, int from, int to) {
        if (!occurIn(in, from, to)) {
            return names.find(in.bytes, from, to);
        }
        byte[] text = decode(in, from, to);
        return names.find(text, 0, text.length);
    }

    boolean occurIn(Input in, int from, int to) {
        return in.hasEscapes && in.holds(from, to, mark, this == CSV ? mark : '\\');
    }

    /** The bytes that a string stands for. Its escapes are known to be whole. */
    byte[] decode(Input in, int from, int to) {
        byte[] bytes = in.bytes;
        byte[] text = new byte[to - from];
        int length = 0;
        int at = from;
        while (at < to) {
            byte b = bytes[at++];
            if (b != '\\' || this == CSV) {
                text[length++] = b;
                at += b == mark ? 1 : 0;
            } else if (this == JSON && bytes[at] == 'u') {
                int codePoint = codePoint(bytes, at + 1, to);
                length = putUtf8(codePoint, text, length);
                at += 6 * Character.charCount(codePoint) - 1;
            } else if (this != JSON && bytes[at] == 'x') {
                text[length++] = (byte) UuidAndIp.hex2(bytes, at + 1);
                at += 3;
            } else if (this == TSV && bytes[at] == 'N') {
                at++; // stands for nothing
            } else {
                int known = letters.indexOf(bytes[at++]);
                Scan.require(known >= 0, FallbackReason.KEY_SPELLING);
                text[length++] = (byte) meanings.charAt(known);
            }
        }
        return Arrays.copyOf(text, length);
    }

    private static int codePoint(byte[] bytes, int at, int to) {
        char first = (char) UuidAndIp.hex4(bytes, at);
        if (!Character.isSurrogate(first)) {
            return first;
        }
        Scan.require(at + 10 <= to && bytes[at + 4] == '\\' && bytes[at + 5] == 'u', FallbackReason.KEY_SPELLING);
        char second = (char) UuidAndIp.hex4(bytes, at + 6);
        Scan.require(Character.isSurrogatePair(first, second), FallbackReason.KEY_SPELLING);
        return Character.toCodePoint(first, second);
    }

    private static int putUtf8(int codePoint, byte[] text, int from) {
        int following = codePoint < 0x80 ? 0 : codePoint < 0x800 ? 1 : codePoint < 0x10000 ? 2 : 3;
        text[from] = (byte) (following == 0 ? codePoint : (0xFF80 >> following) | (codePoint >> (6 * following)));
        for (int i = 1; i <= following; i++) {
            text[from + i] = (byte) (0x80 | ((codePoint >> (6 * (following - i))) & 0x3F));
        }
        return from + 1 + following;
    }
}
