package io.hapax.sharding;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Optional;
import net.jpountz.xxhash.XXHash64;
import net.jpountz.xxhash.XXHashFactory;

/** The hash functions of ClickHouse that are common in sharding keys. Each hashes its arguments one by one, and combines them. */
enum HashFunction {
    CITY("cityHash64"),
    SIP("sipHash64"),
    XX("xxHash64"),
    INT("intHash64");

    private static final VarHandle LONGS = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);
    private static final XXHash64 XX_HASH = XXHashFactory.safeInstance().hash64();

    private final String sqlName;

    HashFunction(String sqlName) {
        this.sqlName = sqlName;
    }

    static Optional<HashFunction> named(String sqlName) {
        return Arrays.stream(values())
                .filter(function -> function.sqlName.equals(sqlName))
                .findFirst();
    }

    /** @param number whether the bytes are an integer of at most 64 bits, or a type stored as one */
    long hash(byte[] bytes, int from, int to, boolean number) {
        return switch (this) {
            case CITY, INT -> number ? intHash(unsigned(bytes, from, to)) : CityHash.of(bytes, from, to);
            case SIP -> SipHash.of(bytes, from, to);
            case XX -> XX_HASH.hash(bytes, from, to - from, 0);
        };
    }

    long combine(long earlier, long next) {
        return this == SIP ? SipHash.ofPair(earlier, next) : CityHash.ofPair(earlier, next);
    }

    /** MurmurHash3's finalizer, after ClickHouse's salt. */
    private static long intHash(long value) {
        long hash = value ^ 0x4cf2d2baae6da887L;
        hash = (hash ^ (hash >>> 33)) * 0xff51afd7ed558ccdL;
        hash = (hash ^ (hash >>> 33)) * 0xc4ceb9fe1a85ec53L;
        return hash ^ (hash >>> 33);
    }

    static long longAt(byte[] bytes, int at) {
        return (long) LONGS.get(bytes, at);
    }

    /** Reads up to eight little-endian bytes. */
    static long unsigned(byte[] bytes, int from, int to) {
        long value = 0;
        for (int at = to - 1; at >= from; at--) {
            value = (value << 8) | Byte.toUnsignedLong(bytes[at]);
        }
        return value;
    }
}
