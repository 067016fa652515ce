package io.hapax.sharding;

import static io.hapax.sharding.HashFunction.longAt;
import static java.lang.Long.rotateRight;

/** CityHash64 in version 1.0.2, which ClickHouse has kept. Libraries have only later versions, whose results differ. */
final class CityHash {
    private static final long K0 = 0xc3a5c85c97cb3127L;
    private static final long K1 = 0xb492b66fbe98f273L;
    private static final long K2 = 0x9ae16a3b2f90404fL;
    private static final long K3 = 0xc949d7c7509e6557L;
    private static final long PAIR_FACTOR = 0x9ddfea08eb382d69L;

    private record Pair(long first, long second) {}

    private CityHash() {}

    static long of(byte[] bytes, int from, int to) {
        int length = to - from;
        if (length <= 16) {
            return upTo16(bytes, from, to);
        }
        return length <= 32
                ? upTo32(bytes, from, to)
                : length <= 64 ? upTo64(bytes, from, to) : over64(bytes, from, to);
    }

    /** Hashes 128 bits to 64. */
    static long ofPair(long low, long high) {
        return mix((high ^ mix((low ^ high) * PAIR_FACTOR)) * PAIR_FACTOR) * PAIR_FACTOR;
    }

    private static long mix(long value) {
        return value ^ (value >>> 47);
    }

    private static long upTo16(byte[] bytes, int from, int to) {
        int length = to - from;
        if (length > 8) {
            long last = longAt(bytes, to - 8);
            return ofPair(longAt(bytes, from), rotateRight(last + length, length)) ^ last;
        }
        if (length >= 4) {
            return ofPair(
                    length + (HashFunction.unsigned(bytes, from, from + 4) << 3),
                    HashFunction.unsigned(bytes, to - 4, to));
        }
        if (length == 0) {
            return K2;
        }
        int front = Byte.toUnsignedInt(bytes[from]) + (Byte.toUnsignedInt(bytes[from + length / 2]) << 8);
        int back = length + (Byte.toUnsignedInt(bytes[to - 1]) << 2);
        return mix((front * K2) ^ (back * K3)) * K2;
    }

    private static long upTo32(byte[] bytes, int from, int to) {
        long a = longAt(bytes, from) * K1;
        long b = longAt(bytes, from + 8);
        long c = longAt(bytes, to - 8) * K2;
        long d = longAt(bytes, to - 16) * K0;
        return ofPair(rotateRight(a - b, 43) + rotateRight(c, 30) + d, a + rotateRight(b ^ K3, 20) - c + (to - from));
    }

    private static long upTo64(byte[] bytes, int from, int to) {
        Pair front = half(bytes, from, (to - from + longAt(bytes, to - 16)) * K0);
        Pair back = half(bytes, to - 32, longAt(bytes, from + 16));
        long joined = mix((front.first + back.second) * K2 + (back.first + front.second) * K0);
        return mix(joined * K0 + front.second) * K2;
    }

    /** Mixes 32 bytes of an input of 33 to 64. */
    private static Pair half(byte[] bytes, int at, long seed) {
        long one = seed + longAt(bytes, at);
        long two = one + longAt(bytes, at + 8);
        long three = two + longAt(bytes, at + 16);
        long last = longAt(bytes, at + 24);
        return new Pair(
                three + last,
                rotateRight(one + last, 52) + rotateRight(one, 37) + rotateRight(two, 7) + rotateRight(three, 31));
    }

    /** Mixes 32 bytes of a longer input. */
    private static Pair weak(byte[] bytes, int at, long seed, long otherSeed) {
        long one = seed + longAt(bytes, at);
        long three = one + longAt(bytes, at + 8) + longAt(bytes, at + 16);
        long last = longAt(bytes, at + 24);
        return new Pair(three + last, rotateRight(otherSeed + one + last, 21) + rotateRight(three, 44) + one);
    }

    private static long over64(byte[] bytes, int from, int to) {
        int length = to - from;
        long y = longAt(bytes, to - 16) ^ K1;
        Pair v = weak(bytes, to - 64, length, y);
        Pair w = weak(bytes, to - 32, length * K1, K0);
        long z = (longAt(bytes, to - 56) ^ K0) + mix(v.second) * K1;
        long x = rotateRight(z + longAt(bytes, from), 39) * K1;
        y = rotateRight(y, 33) * K1;
        for (int at = from; at + 64 < to; at += 64) {
            long nextZ = (rotateRight(x + y + v.first + longAt(bytes, at + 16), 37) * K1) ^ w.second;
            y = (rotateRight(y + v.second + longAt(bytes, at + 48), 42) * K1) ^ v.first;
            x = rotateRight(z ^ w.first, 33);
            z = nextZ;
            v = weak(bytes, at, v.second * K1, z + w.first);
            w = weak(bytes, at + 32, x + w.second, y);
        }
        return ofPair(ofPair(v.first, w.first) + mix(y) * K1 + z, ofPair(v.second, w.second) + x);
    }
}
