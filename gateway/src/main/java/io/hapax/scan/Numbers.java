package io.hapax.scan;

import io.hapax.rows.BinaryBuffer;
import io.hapax.types.ColumnType;
import io.hapax.types.ColumnType.Kind;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.util.stream.LongStream;

/** Reads integer and Decimal values in plain notation. What ClickHouse would wrap around is declined. */
final class Numbers {
    private static final int MAX_DIGITS = 78;
    private static final int DIGITS_IN_LONG = 18;
    private static final long ZEROS = 0x3030303030303030L;
    private static final long UNSIGNED_TENTH = Long.divideUnsigned(-1, 10);

    private static final long[] POWERS_OF_TEN =
            LongStream.iterate(1, power -> 10 * power).limit(DIGITS_IN_LONG + 1).toArray();

    private Numbers() {}

    static void put(ColumnType type, byte[] text, int from, int to, BinaryBuffer out) {
        if (to - from > Long.BYTES || from > text.length - Long.BYTES || !putShort(type, text, from, to, out)) {
            putAny(type, text, from, to, out);
        }
    }

    /** Reads up to eight digits and a point at once. Returns false for a sign, and for whatever needs a closer look. */
    private static boolean putShort(ColumnType type, byte[] text, int from, int to, BinaryBuffer out) {
        int length = to - from;
        long word = Input.word(text, from);
        int whole = Math.min(length, Input.firstMarked(nonDigits(word)));
        int scale = type.parameters().scale();
        int fraction = Math.max(0, length - whole - 1);
        boolean leadingZero = (word & 0xF0FF) == 0x3030 && whole > 1;
        if (whole == 0 || leadingZero || type.width() > Long.BYTES || fraction > scale) {
            return false;
        }
        if (whole < length) {
            long beforePoint = ~(-1L << (Byte.SIZE * whole));
            word = (word & beforePoint) | (word >>> Byte.SIZE & ~beforePoint);
            if (text[from + whole] != '.' || fraction == 0 || Input.firstMarked(nonDigits(word)) < whole + fraction) {
                return false;
            }
        }
        long value = eightDigits(((word ^ ZEROS) << (Byte.SIZE * (Long.BYTES - whole - fraction))) ^ ZEROS);
        if (type.kind() == Kind.DECIMAL
                ? whole > type.parameters().precision() - scale
                : value >>> valueBits(type, Math.min(type.width(), Integer.BYTES)) != 0) {
            return false;
        }
        out.putNumber(value * powerOfTen(scale - fraction), type.width());
        return true;
    }

    private static void putAny(ColumnType type, byte[] text, int from, int to, BinaryBuffer out) {
        boolean negative = from < to && text[from] == '-';
        int start = negative ? from + 1 : from;
        int point = digitsEnd(text, start, to);
        int whole = point - start;
        require(whole > 0 && whole <= MAX_DIGITS && (whole == 1 || text[start] != '0'));
        require(!negative || type.kind() != Kind.UNSIGNED);
        int scale = type.parameters().scale();
        int fraction = 0;
        int end = to;
        if (type.kind() == Kind.DECIMAL) {
            fraction = Math.max(0, to - point - 1);
            require(point == to || (text[point] == '.' && fraction > 0 && digitsEnd(text, point + 1, to) == to));
            require((text[start] == '0' ? 0 : whole) <= type.parameters().precision() - scale);
            // ClickHouse cuts off the digits past the scale.
            end -= Math.max(0, fraction - scale);
            fraction = Math.min(fraction, scale);
        } else {
            require(point == to);
        }
        if (type.width() <= Long.BYTES || whole + scale <= DIGITS_IN_LONG) {
            putNarrow(type, negative, magnitude(text, start, end, scale - fraction), out);
        } else {
            putWide(type, new String(text, from, end - from, StandardCharsets.US_ASCII), scale - fraction, out);
        }
    }

    /** Marks the bytes of a word that are not digits. Only the lowest mark is sure to be right. */
    static long nonDigits(long word) {
        long offsets = word ^ ZEROS;
        return ((offsets + 0x7676767676767676L) | offsets) & 0x8080808080808080L;
    }

    /** The first byte that is not a digit, or {@code to}. */
    static int digitsEnd(byte[] text, int from, int to) {
        int at = from;
        for (; (long) to - at >= Long.BYTES; at += Long.BYTES) {
            long others = nonDigits(Input.word(text, at));
            if (others != 0) {
                return at + Input.firstMarked(others);
            }
        }
        while ((long) to - at > 0 && Input.isDigit(text[at])) {
            at++;
        }
        return at;
    }

    /** The digits, without any point and followed by zeros, as an unsigned number. */
    static long magnitude(byte[] text, int from, int to, int zeros) {
        long value = 0;
        int at = from;
        // Two words of digits cannot overflow.
        for (;
                at <= Math.min(to - Long.BYTES, from + Long.BYTES) && nonDigits(Input.word(text, at)) == 0;
                at += Long.BYTES) {
            value = value * 100_000_000 + eightDigits(Input.word(text, at));
        }
        for (; (long) to - at > 0; at++) {
            int digit = text[at] - '0';
            if (digit >= 0) {
                require(value >= 0 && (value < UNSIGNED_TENTH || (value == UNSIGNED_TENTH && digit <= 5)));
                value = value * 10 + digit;
            }
        }
        return value * powerOfTen(zeros);
    }

    static long powerOfTen(int exponent) {
        return POWERS_OF_TEN[exponent];
    }

    /** Joins neighbours into twos, fours and then all eight. */
    private static long eightDigits(long word) {
        long ones = word ^ ZEROS;
        long twos = (ones * 10 + (ones >>> 8)) & 0x00FF00FF00FF00FFL;
        long fours = (twos * 100 + (twos >>> 16)) & 0x0000FFFF0000FFFFL;
        return (fours * 10_000 + (fours >>> 32)) & 0xFFFFFFFFL;
    }

    private static void putNarrow(ColumnType type, boolean negative, long magnitude, BinaryBuffer out) {
        int width = Math.min(type.width(), Long.BYTES);
        long most = -1L >>> (Long.SIZE - valueBits(type, width));
        require(Long.compareUnsigned(negative ? magnitude - 1 : magnitude, most) <= 0);
        out.putNumber(negative ? -magnitude : magnitude, width);
        for (int filled = width; filled < type.width(); filled += Long.BYTES) {
            out.putNumber(negative ? -1 : 0, Long.BYTES);
        }
    }

    private static void putWide(ColumnType type, String text, int zeros, BinaryBuffer out) {
        var value = new BigInteger(text.replace(".", "") + "0".repeat(zeros));
        require(value.bitLength() <= valueBits(type, type.width()));
        for (int filled = 0; filled < type.width(); filled += Long.BYTES) {
            out.putNumber(value.shiftRight(Byte.SIZE * filled).longValue(), Long.BYTES);
        }
    }

    private static int valueBits(ColumnType type, int width) {
        return Byte.SIZE * width - (type.kind() == Kind.UNSIGNED ? 0 : 1);
    }

    private static void require(boolean condition) {
        Scan.require(condition, FallbackReason.KEY_SPELLING);
    }
}
