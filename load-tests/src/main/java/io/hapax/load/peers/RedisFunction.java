package io.hapax.load.peers;

import static java.nio.charset.StandardCharsets.US_ASCII;

import io.hapax.load.rig.Child;
import io.hapax.load.rig.Endpoint;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import org.apache.commons.io.input.UnsynchronizedBufferedInputStream;
import redis.clients.jedis.Jedis;

/** {@code hapax_id} over a Redis hash, for known String keys under 128 bytes: one HMGET for each block. */
public final class RedisFunction implements AutoCloseable {
    private static final byte[] HASH = "ids".getBytes(US_ASCII);
    private static final int TIMEOUT_MILLIS = 60_000;
    private static final int LOAD_BATCH = 10_000;

    private final int port;
    private final Child server;

    /** Starts a Redis that holds these ids. */
    public RedisFunction(Path directory, Map<String, Long> ids) throws IOException, InterruptedException {
        port = Endpoint.freePort();
        server = new Child(directory.resolve("redis.log"), RedisSet.serverCommand(port), Map.of());
        try (Jedis redis = server.await(() -> connect(port))) {
            var batch = new IdentityHashMap<byte[], byte[]>();
            int left = ids.size();
            for (Map.Entry<String, Long> entry : ids.entrySet()) {
                batch.put(
                        entry.getKey().getBytes(US_ASCII),
                        littleEndian(1).putLong(entry.getValue()).array());
                if (--left % LOAD_BATCH == 0) {
                    redis.hset(HASH, batch);
                    batch.clear();
                }
            }
        }
    }

    /** Starts the function's process. */
    public List<String> command() {
        return Child.java(List.of("-Xms256m", "-Xmx256m", "-XX:+UseSerialGC"), RedisFunction.class, port);
    }

    public long serverPid() {
        return server.pid();
    }

    public static void main(String[] arguments) throws IOException {
        InputStream in = UnsynchronizedBufferedInputStream.builder()
                .setInputStream(new FileInputStream(FileDescriptor.in))
                .setBufferSize(1 << 20)
                .get();
        OutputStream out = new FileOutputStream(FileDescriptor.out);
        var head = new byte[128];
        try (Jedis redis = connect(Integer.parseInt(arguments[0]))) {
            for (int rows = rowCount(in); rows > 0; rows = rowCount(in)) {
                var keys = new byte[rows][];
                for (int row = 0; row < rows; row++) {
                    // The table's name and the key's type. A pipe cannot skip.
                    in.readNBytes(head, 0, in.read() + 1);
                    keys[row] = new byte[in.read()];
                    in.readNBytes(keys[row], 0, keys[row].length);
                }
                ByteBuffer ids = littleEndian(rows);
                redis.hmget(HASH, keys).forEach(ids::put);
                out.write(ids.array(), ids.arrayOffset(), ids.capacity());
            }
        }
    }

    private static int rowCount(InputStream in) throws IOException {
        int rows = 0;
        for (int digit = in.read(); digit >= '0'; digit = in.read()) {
            rows = 10 * rows + digit - '0';
        }
        return rows;
    }

    private static ByteBuffer littleEndian(int ids) {
        return ByteBuffer.allocate(ids * Long.BYTES).order(ByteOrder.LITTLE_ENDIAN);
    }

    private static Jedis connect(int port) {
        var redis = new Jedis("127.0.0.1", port, TIMEOUT_MILLIS);
        redis.ping();
        return redis;
    }

    @Override
    public void close() {
        server.close();
    }
}
