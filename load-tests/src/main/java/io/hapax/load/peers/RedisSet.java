package io.hapax.load.peers;

import static java.nio.charset.StandardCharsets.US_ASCII;

import io.hapax.rows.Keys;
import java.util.BitSet;
import java.util.List;
import redis.clients.jedis.Jedis;

/** One SMISMEMBER for a batch, and one SADD for what it did not find. */
final class RedisSet implements KeyStore {
    private static final byte[] SET = "seen".getBytes(US_ASCII);
    private static final int TIMEOUT_MILLIS = 60_000;

    private final Jedis redis;

    RedisSet(int port) {
        redis = new Jedis("127.0.0.1", port, TIMEOUT_MILLIS);
    }

    /** A server without persistence. */
    static List<String> serverCommand(int port) {
        return List.of("redis-server", "--bind", "127.0.0.1", "--port", String.valueOf(port), "--save", "");
    }

    @Override
    public String version() {
        return redis.info("server").replaceFirst("(?s).*redis_version:(\\S+).*", "$1");
    }

    @Override
    public BitSet claim(Keys keys) {
        byte[][] members = KeyStore.arrays(keys);
        List<Boolean> known = redis.smismember(SET, members);
        var fresh = new BitSet(members.length);
        for (int i = 0; i < members.length; i++) {
            fresh.set(i, !known.get(i));
        }
        if (!fresh.isEmpty()) {
            redis.sadd(SET, fresh.stream().mapToObj(i -> members[i]).toArray(byte[][]::new));
        }
        return fresh;
    }

    @Override
    public void add(Keys keys) {
        redis.sadd(SET, KeyStore.arrays(keys));
    }
}
