package io.hapax.sql;

import java.util.Arrays;

/** Turns a quoted token into the bytes that ClickHouse makes of it. */
final class Literals {
    private static final int CURLY_QUOTE_BYTES = 3;

    private Literals() {}

    static byte[] unquote(byte[] bytes, int start, int end) {
        return switch (bytes[start]) {
            case '\'', '"', '`' -> unescape(bytes, start + 1, end - 1, bytes[start]);
            case 'x', 'X' -> pack(bytes, start + 2, end - 1, 4);
            case 'b', 'B' -> pack(bytes, start + 2, end - 1, 1);
            case '$' -> heredoc(bytes, start, end);
            default -> Arrays.copyOfRange(bytes, start + CURLY_QUOTE_BYTES, end - CURLY_QUOTE_BYTES);
        };
    }

    private static byte[] heredoc(byte[] bytes, int start, int end) {
        int tagLength = 2;
        while (bytes[start + tagLength - 1] != '$') {
            tagLength++;
        }
        return Arrays.copyOfRange(bytes, start + tagLength, end - tagLength);
    }

    /** Digits that do not fill a whole byte make up the first one. */
    private static byte[] pack(byte[] bytes, int from, int to, int bitsPerDigit) {
        int digitsPerByte = Byte.SIZE / bitsPerDigit;
        byte[] value = new byte[(to - from + digitsPerByte - 1) / digitsPerByte];
        for (int i = 0; i < to - from; i++) {
            int digit = Character.digit(bytes[to - 1 - i], 16);
            value[value.length - 1 - i / digitsPerByte] |= (byte) (digit << (i % digitsPerByte * bitsPerDigit));
        }
        return value;
    }

    private static byte[] unescape(byte[] bytes, int from, int to, byte quote) {
        byte[] value = new byte[to - from];
        int length = 0;
        int i = from;
        while (i < to) {
            byte c = bytes[i++];
            if (c != '\\' || i == to) {
                value[length++] = c;
                i += c == quote ? 1 : 0;
            } else if (bytes[i] == 'x' && i + 2 < to) {
                // ClickHouse does not check the digits: it counts a wrong one as -1, as Java does.
                value[length++] = (byte) (Character.digit(bytes[i + 1], 16) * 16 + Character.digit(bytes[i + 2], 16));
                i += 3;
            } else if (bytes[i] == 'N') {
                i++;
            } else {
                int escaped = escaped(bytes[i++] & 0xFF);
                if (escaped >= ' ' && "\\'\"`/=".indexOf(escaped) < 0) {
                    value[length++] = '\\';
                }
                value[length++] = (byte) escaped;
            }
        }
        return length == value.length ? value : Arrays.copyOf(value, length);
    }

    private static int escaped(int c) {
        return switch (c) {
            case '0' -> 0;
            case 'a' -> 0x07;
            case 'b' -> '\b';
            case 't' -> '\t';
            case 'n' -> '\n';
            case 'v' -> 0x0B;
            case 'f' -> '\f';
            case 'r' -> '\r';
            case 'e' -> 0x1B;
            default -> c;
        };
    }
}
