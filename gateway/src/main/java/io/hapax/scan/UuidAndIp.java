package io.hapax.scan;

import io.hapax.rows.BinaryBuffer;
import java.util.Arrays;

/** Reads UUID and IP address keys. */
final class UuidAndIp {
    private static final byte[] HEX = new byte[256];
    private static final int IPV6_GROUPS = 8;

    static {
        Arrays.fill(HEX, (byte) -1);
        for (int digit = 0; digit < 16; digit++) {
            HEX["0123456789abcdef".charAt(digit)] = (byte) digit;
            HEX["0123456789ABCDEF".charAt(digit)] = (byte) digit;
        }
    }

    private UuidAndIp() {}

    /** Four hexadecimal digits, or a negative number if they are not. */
    static int hex4(byte[] text, int at) {
        return hex2(text, at) << 8 | hex2(text, at + 2);
    }

    /** Two hexadecimal digits, or a negative number if they are not. */
    static int hex2(byte[] text, int at) {
        return HEX[text[at] & 0xFF] << 4 | HEX[text[at + 1] & 0xFF];
    }

    static void putUuid(byte[] text, int from, int to, BinaryBuffer out) {
        int dash = to - from == 36 ? 1 : 0;
        require(
                dash == 0
                        ? to - from == 32
                        : text[from + 8] == '-'
                                && text[from + 13] == '-'
                                && text[from + 18] == '-'
                                && text[from + 23] == '-');
        out.putNumber(half(text, from, from + 4, from + 8 + dash, from + 12 + 2 * dash), Long.BYTES);
        out.putNumber(half(text, from + 16 + 3 * dash, to - 12, to - 8, to - 4), Long.BYTES);
    }

    private static long half(byte[] text, int first, int second, int third, int fourth) {
        long a = hex4(text, first);
        long b = hex4(text, second);
        long c = hex4(text, third);
        long d = hex4(text, fourth);
        require((a | b | c | d) >= 0);
        return a << 48 | b << 32 | c << 16 | d;
    }

    static long ipv4(byte[] text, int from, int to) {
        long address = 0;
        int at = from;
        for (int part = 0; part < 4; part++) {
            require(part == 0 || (at < to && text[at++] == '.'));
            int start = at;
            int value = 0;
            while (at < to && at < start + 3 && Input.isDigit(text[at])) {
                value = value * 10 + text[at++] - '0';
            }
            require(at > start && value <= 255 && (at == start + 1 || text[start] != '0'));
            address = address << 8 | value;
        }
        require(at == to);
        return address;
    }

    static void putIpv6(byte[] text, int from, int to, BinaryBuffer out) {
        int gap = from;
        while (gap + 1 < to && (text[gap] != ':' || text[gap + 1] != ':')) {
            gap++;
        }
        if (gap + 1 >= to) {
            require(putGroups(text, from, to, true, out) == IPV6_GROUPS);
            return;
        }
        int after = gap + 2 == to ? 0 : 1;
        boolean dotted = false;
        for (int at = gap + 2; at < to; at++) {
            after += text[at] == ':' ? 1 : 0;
            dotted |= text[at] == '.';
        }
        int zeros = IPV6_GROUPS - putGroups(text, from, gap, false, out) - after - (dotted ? 1 : 0);
        require(zeros > 0);
        for (int i = 0; i < zeros; i++) {
            out.putNumber(0, 2);
        }
        putGroups(text, gap + 2, to, true, out);
    }

    /** Puts groups that are separated by colons, and returns their number. The last two may be an IPv4 address. */
    private static int putGroups(byte[] text, int from, int to, boolean last, BinaryBuffer out) {
        int groups = 0;
        int at = from;
        while (at < to) {
            require(groups == 0 || text[at++] == ':');
            int start = at;
            int value = 0;
            while (at < to && at < start + 4 && HEX[text[at] & 0xFF] >= 0) {
                value = value << 4 | HEX[text[at++] & 0xFF];
            }
            require(at > start && groups < IPV6_GROUPS);
            if (last && at < to && text[at] == '.') {
                out.putNumber(Integer.reverseBytes((int) ipv4(text, start, to)), 4);
                return groups + 2;
            }
            out.putNumber(Short.reverseBytes((short) value), 2);
            groups++;
        }
        return groups;
    }

    private static void require(boolean condition) {
        Scan.require(condition, FallbackReason.KEY_SPELLING);
    }
}
