package io.hapax.dictionary;

import io.hapax.rows.Keys;
import io.hapax.rows.KeysBuilder;
import io.hapax.types.BinaryValues;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;

/**
 * How a key is written in the key files and in {@code hapax.dictionary}. A plain record is the key's length as a varint, and
 * its bytes.
 *
 * <p>Many keys end in a UUID as text, and a packed record holds those 36 bytes in 16. It begins with the key's length as a
 * varint of two bytes whose second is zero, which no plain record does. Any key may have a plain record.
 */
public final class KeyRecords {
    private static final VarHandle LONGS = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);
    private static final VarHandle INTS = MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.LITTLE_ENDIAN);

    static final int MAX_PACKED_KEY_BYTES = 0x7F;

    private static final int HEADER_BYTES = 2;
    private static final int TEXT_BYTES = 36;
    private static final int UUID_BYTES = 16;
    private static final long ONES = 0x0101010101010101L;
    private static final long LOW_HALVES = 0x0F * ONES;

    private KeyRecords() {}

    /** The keys of the records in {@code [from, to)}, or none if the last is cut short. */
    public static Keys read(byte[] bytes, int from, int to) {
        var keys = new KeysBuilder();
        keys.reserve(2 * (to - from));
        var key = new byte[MAX_PACKED_KEY_BYTES];
        for (int at = from; at < to; ) {
            int length = BinaryValues.varint(bytes, at, to);
            boolean packed = to - at >= HEADER_BYTES && isPacked(bytes[at], bytes[at + 1]);
            long size = packed ? packedBytes(length) : plainBytes(length);
            if (length < 0 || size > to - at) {
                return keys.buildFirst(0);
            }
            if (packed) {
                keys.add(key, 0, unpack(bytes, at, key));
            } else {
                keys.add(bytes, at + (int) size - length, at + (int) size);
            }
            at += (int) size;
        }
        return keys.build();
    }

    static long plainBytes(int length) {
        return length < 0x80 ? length + 1L : length + (38L - Integer.numberOfLeadingZeros(length)) / 7;
    }

    static int packedBytes(int length) {
        return HEADER_BYTES + length - TEXT_BYTES + UUID_BYTES;
    }

    /** Whether a record that begins with these two bytes is packed. */
    static boolean isPacked(byte first, byte second) {
        return first < 0 && second == 0 && (first & 0x7F) >= TEXT_BYTES;
    }

    /** Writes the key's packed record, or returns false if it has none. */
    static boolean pack(byte[] key, int from, int length, byte[] record) {
        int at = from + length - TEXT_BYTES;
        if (length < TEXT_BYTES
                || length > MAX_PACKED_KEY_BYTES
                || key[at + 8] != '-'
                || key[at + 13] != '-'
                || key[at + 18] != '-'
                || key[at + 23] != '-') {
            return false;
        }
        long first = (long) LONGS.get(key, at);
        long second = twoGroups(key, at + 9);
        long third = twoGroups(key, at + 19);
        long fourth = (long) LONGS.get(key, at + 28);
        record[0] = (byte) (length | 0x80);
        record[1] = 0;
        int uuid = HEADER_BYTES + at - from;
        if (at - from == 1) {
            record[HEADER_BYTES] = key[from];
        } else {
            System.arraycopy(key, from, record, HEADER_BYTES, at - from);
        }
        LONGS.set(record, uuid, values(first) | values(second) << 4);
        LONGS.set(record, uuid + Long.BYTES, values(third) | values(fourth) << 4);
        return isHex(first) && isHex(second) && isHex(third) && isHex(fourth);
    }

    /** Writes the key of a packed record, and returns its length. */
    static int unpack(byte[] record, int from, byte[] key) {
        int length = record[from] & 0x7F;
        int at = length - TEXT_BYTES;
        System.arraycopy(record, from + HEADER_BYTES, key, 0, at);
        long high = (long) LONGS.get(record, from + HEADER_BYTES + at);
        long low = (long) LONGS.get(record, from + HEADER_BYTES + at + Long.BYTES);
        LONGS.set(key, at, digits(high));
        putTwoGroups(digits(high >>> 4), key, at + 9);
        putTwoGroups(digits(low), key, at + 19);
        LONGS.set(key, at + 28, digits(low >>> 4));
        return length;
    }

    /** The eight digits of {@code xxxx-xxxx}. */
    private static long twoGroups(byte[] text, int at) {
        return Integer.toUnsignedLong((int) INTS.get(text, at)) | (long) (int) INTS.get(text, at + 5) << Integer.SIZE;
    }

    /** Writes them, and the dash before them. */
    private static void putTwoGroups(long digits, byte[] text, int at) {
        text[at - 1] = '-';
        INTS.set(text, at, (int) digits);
        text[at + 4] = '-';
        INTS.set(text, at + 5, (int) (digits >>> Integer.SIZE));
    }

    /** Whether all eight bytes are hexadecimal digits in lower case. */
    private static boolean isHex(long word) {
        return digits(values(word)) == word;
    }

    /** The value of each of eight hexadecimal digits, in the low half of its byte. */
    private static long values(long digits) {
        return ((digits & LOW_HALVES) + 9 * (digits >>> 6 & ONES)) & LOW_HALVES;
    }

    /** The digit for the low half of each byte. */
    private static long digits(long word) {
        long values = word & LOW_HALVES;
        return values + '0' * ONES + ('a' - '0' - 10) * ((values + 6 * ONES) >>> 4 & ONES);
    }
}
