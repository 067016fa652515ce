package io.hapax.scan;

import io.hapax.types.BinaryValues;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.Arrays;

/** The bytes of one scan. Positions are passed in and returned; whatever needs a byte past the limit throws StopScan. */
final class Input {
    private static final VarHandle LONGS = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);
    private static final long ONES = 0x0101010101010101L;
    private static final long HIGH_BITS = 0x8080808080808080L;

    final byte[] bytes;
    final int limit;
    final boolean ended;

    /** Set by whoever skips over an escape. Until then, no string needs to be searched for one. */
    boolean hasEscapes;

    Input(byte[] bytes, int limit, boolean ended) {
        this.bytes = bytes;
        this.limit = limit;
        this.ended = ended;
    }

    /** Eight bytes, the first of them lowest. */
    static long word(byte[] bytes, int at) {
        return (long) LONGS.get(bytes, at);
    }

    /** As {@link #word}, with zeros past the end of the array. */
    static long paddedWord(byte[] bytes, int at) {
        return at <= bytes.length - Long.BYTES
                ? word(bytes, at)
                : word(Arrays.copyOfRange(bytes, Math.min(at, bytes.length), at + Long.BYTES), 0);
    }

    /** The mask of so many first bytes of a word, or of all eight. */
    static long firstBytes(int count) {
        int halfShift = Byte.SIZE / 2 * Math.min(count, Long.BYTES);
        return ~(-1L << halfShift << halfShift);
    }

    static boolean isDigit(int b) {
        return b >= '0' && b <= '9';
    }

    /** Marks the bytes of a word that are one of three ASCII bytes. Only the lowest mark is sure to be right. */
    private static long marks(long word, int a, int b, int c) {
        long borrows = ((word ^ (ONES * a)) - ONES) | ((word ^ (ONES * b)) - ONES);
        if (c != b) {
            borrows |= (word ^ (ONES * c)) - ONES;
        }
        return borrows & (~word & HIGH_BITS);
    }

    byte at(int at) {
        if (at >= limit) {
            throw StopScan.cutShort();
        }
        return bytes[at];
    }

    /** Whether the whole input ends here. */
    boolean endsAt(int at) {
        if (at >= limit && !ended) {
            throw StopScan.cutShort();
        }
        return at >= limit;
    }

    /** The position after a byte that must be there. */
    int expect(int at, char b) {
        Scan.require(at(at) == b, FallbackReason.SYNTAX);
        return at + 1;
    }

    int advance(int at, long length) {
        if (length > limit - at) {
            throw StopScan.cutShort();
        }
        return at + (int) length;
    }

    /** The first of two ASCII bytes, or the limit. */
    int find(int from, int a, int b) {
        return find(from, a, b, b);
    }

    /** The first of three ASCII bytes, or the limit. */
    int find(int from, int a, int b, int c) {
        int at = from;
        while (hasWord(at)) {
            long marks = marks(word(bytes, at), a, b, c);
            if (marks != 0) {
                return at + firstMarked(marks);
            }
            at += Long.BYTES;
        }
        return findInTail(at, a, b, c);
    }

    /** Whether {@code [from, to)} holds either of two ASCII bytes. */
    boolean holds(int from, int to, int a, int b) {
        int at = from;
        while (hasWord(at)) {
            long marks = marks(word(bytes, at), a, b, b);
            if (marks != 0 || at + Long.BYTES >= to) {
                return marks != 0 && at + firstMarked(marks) < to;
            }
            at += Long.BYTES;
        }
        return findInTail(at, a, b, b) < to;
    }

    /** The first byte that is neither a digit nor a point, or else some position before it. */
    int skipDecimal(int from) {
        int at = from;
        while (hasWord(at)) {
            long word = word(bytes, at);
            long offsets = word ^ (ONES * '.');
            long marks = Numbers.nonDigits(word) & (((offsets & ~HIGH_BITS) + ~HIGH_BITS) | offsets);
            if (marks != 0) {
                return at + firstMarked(marks);
            }
            at += Long.BYTES;
        }
        return at;
    }

    /** The first byte that is not a digit, or the limit. */
    int skipDigits(int from) {
        int at = from;
        while (hasWord(at)) {
            long marks = Numbers.nonDigits(word(bytes, at));
            if (marks != 0) {
                return at + firstMarked(marks);
            }
            at += Long.BYTES;
        }
        return Numbers.digitsEnd(bytes, at, limit);
    }

    /** Compares longs, which keeps the JIT from preparing loops of one or two turns as if they had thousands. */
    private boolean hasWord(int at) {
        return (long) limit - at >= Long.BYTES;
    }

    static int firstMarked(long marks) {
        return Long.numberOfTrailingZeros(marks) >>> 3;
    }

    private int findInTail(int from, int a, int b, int c) {
        int at = from;
        while ((long) limit - at > 0 && bytes[at] != a && bytes[at] != b && bytes[at] != c) {
            at++;
        }
        return at;
    }

    int skipWhitespace(int at) {
        return at < limit && bytes[at] > ' ' ? at : skipSomeWhitespace(at);
    }

    private int skipSomeWhitespace(int from) {
        int at = from;
        while ((long) limit - at > 0 && isWhitespace(bytes[at])) {
            at++;
        }
        return at;
    }

    /** Skips whitespace with at most one comma in it. */
    int skipOptionalComma(int from) {
        int at = skipWhitespace(from);
        return at < limit && bytes[at] == ',' ? skipWhitespace(at + 1) : at;
    }

    private static boolean isWhitespace(byte b) {
        return b == ' ' || b == '\n' || b == '\r' || b == '\t';
    }

    /** The position after a byte order mark, if there is one. */
    int skipBom(int at) {
        boolean bom = !endsAt(at)
                && bytes[at] == (byte) 0xEF
                && !endsAt(at + 1)
                && bytes[at + 1] == (byte) 0xBB
                && !endsAt(at + 2)
                && bytes[at + 2] == (byte) 0xBF;
        return bom ? at + 3 : at;
    }

    /** Whether {@code [from, to)} is exactly this ASCII text. */
    boolean spells(int from, int to, String text) {
        if (to - from != text.length()) {
            return false;
        }
        for (int i = 0; i < text.length(); i++) {
            if (bytes[from + i] != text.charAt(i)) {
                return false;
            }
        }
        return true;
    }

    byte[] copy(int from, int to) {
        return Arrays.copyOfRange(bytes, from, to);
    }

    int varint(int at) {
        return checked(BinaryValues.varint(bytes, at, limit));
    }

    /** The end of a number that {@link #varint} has read. */
    int varintEnd(int at) {
        return BinaryValues.varintEnd(bytes, at);
    }

    int skipBinaryString(int at) {
        return checked(BinaryValues.skipString(bytes, at, limit));
    }

    /** A result of {@link BinaryValues}, if it is not negative. */
    static int checked(int result) {
        if (result < 0) {
            throw result == BinaryValues.CUT_SHORT ? StopScan.cutShort() : StopScan.declining(FallbackReason.SYNTAX);
        }
        return result;
    }
}
