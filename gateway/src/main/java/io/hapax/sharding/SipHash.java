package io.hapax.sharding;

import static java.lang.Long.rotateLeft;

/** SipHash-2-4 with a key of zeros, as in ClickHouse's {@code sipHash64}. */
final class SipHash {
    private long v0 = 0x736f6d6570736575L;
    private long v1 = 0x646f72616e646f6dL;
    private long v2 = 0x6c7967656e657261L;
    private long v3 = 0x7465646279746573L;

    private SipHash() {}

    static long of(byte[] bytes, int from, int to) {
        var hash = new SipHash();
        int at = from;
        for (; at + Long.BYTES <= to; at += Long.BYTES) {
            hash.absorb(HashFunction.longAt(bytes, at));
        }
        return hash.finish(HashFunction.unsigned(bytes, at, to), to - from);
    }

    static long ofPair(long first, long second) {
        var hash = new SipHash();
        hash.absorb(first);
        hash.absorb(second);
        return hash.finish(0, 2 * Long.BYTES);
    }

    private void absorb(long word) {
        v3 ^= word;
        rounds(2);
        v0 ^= word;
    }

    private long finish(long tail, long length) {
        absorb(tail | (length << 56));
        v2 ^= 0xff;
        rounds(4);
        return v0 ^ v1 ^ v2 ^ v3;
    }

    private void rounds(int count) {
        for (int round = 0; round < count; round++) {
            v0 += v1;
            v2 += v3;
            v1 = rotateLeft(v1, 13) ^ v0;
            v3 = rotateLeft(v3, 16) ^ v2;
            v0 = rotateLeft(v0, 32) + v3;
            v2 += v1;
            v1 = rotateLeft(v1, 17) ^ v2;
            v3 = rotateLeft(v3, 21) ^ v0;
            v2 = rotateLeft(v2, 32);
        }
    }
}
