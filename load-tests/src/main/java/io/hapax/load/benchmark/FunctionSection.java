package io.hapax.load.benchmark;

import static io.hapax.load.benchmark.Bench.median;
import static io.hapax.load.report.Markdown.decimal;
import static io.hapax.load.report.Markdown.times;
import static io.hapax.load.report.Markdown.whole;
import static java.nio.charset.StandardCharsets.US_ASCII;

import io.hapax.load.peers.RedisFunction;
import io.hapax.load.rig.Cpu;
import io.hapax.load.rig.Endpoint;
import io.hapax.store.server.Scripts;
import io.hapax.udf.Connection;
import io.hapax.udf.Installation;
import io.hapax.udf.SqlFunction;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Stream;

/** Counting from bitmaps against {@code uniqExact}, and the CPU of {@code hapax_id} against a Redis hash. */
final class FunctionSection {
    private static final String MAPPING = "analytics.uid_mapping";
    private static final int MAX_USERS = 1_000_000;
    private static final int VISITS_PER_USER = 10;
    private static final int ROUNDS = 5;

    /** ClickHouse's default {@code max_block_size}. */
    private static final int BLOCK_ROWS = 65_409;

    private static final int DISTINCT_BLOCKS = 8;
    private static final int STRING_TYPE = 0x15;

    private final Bench bench;
    private final Endpoint engine;
    private final int users;

    /** What ClickHouse would send, and the right answer. */
    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    private record Block(byte[] rows, byte[] ids) {}

    FunctionSection(Bench bench) {
        this.bench = bench;
        this.engine = bench.rig().engine();
        this.users = Math.min(MAX_USERS, 20_000 * bench.scale().batches());
    }

    void run() throws IOException, InterruptedException {
        try (var gateway = bench.startGateway(engine)) {
            var functions = new Installation(bench.rig().functions(), Installation.ownJava());
            functions.writeFunctions();
            functions.connect(new Connection(
                    List.of(gateway.endpoint().url()),
                    engine.account().user(),
                    engine.account().password(),
                    ""));
            engine.query("SYSTEM RELOAD FUNCTIONS");
            for (String statement : Installation.statements()) {
                engine.query(statement);
            }
            for (String statement : Scripts.read("unique-users.sql").orElseThrow()) {
                gateway.endpoint().query(statement);
            }
            Bench.progress("storing the visits of " + whole(users) + " users");
            engine.query("""
                    INSERT INTO analytics.visits
                    SELECT toDate('2026-01-01') + intDiv(7 * number, %1$d),
                        toString(reinterpretAsUUID(sipHash128(intHash64(number) %% %2$d))), 'home'
                    FROM numbers(%1$d)""".formatted(users * VISITS_PER_USER, users));
            compareCounts();
            compareCpu(functions, gateway.process().pid());
        }
    }

    private void compareCounts() throws IOException, InterruptedException {
        String overStrings = "SELECT day, uniqExact(user_id) FROM analytics.visits GROUP BY day ORDER BY day";
        String fromBitmaps = "SELECT day, groupBitmapMerge(users) FROM analytics.daily_users GROUP BY day ORDER BY day";
        String counts = engine.query(overStrings);
        double strings = medianMillis(overStrings, counts);
        double bitmaps = medianMillis(fromBitmaps, counts);
        bench.text().table(whole(users * VISITS_PER_USER) + " visits", "Daily unique users");
        bench.text().add("`uniqExact` over the strings", decimal(strings) + " ms");
        bench.text().add("Bitmaps over `hapax_id`", decimal(bitmaps) + " ms");
        bench.target(
                "Unique users from bitmaps",
                "5x faster than `uniqExact`",
                times(strings / bitmaps),
                strings >= 5 * bitmaps);
    }

    private double medianMillis(String sql, String counts) throws IOException, InterruptedException {
        var millis = new double[ROUNDS];
        for (int round = 0; round < ROUNDS; round++) {
            long began = System.nanoTime();
            Bench.checkEqual("The count", engine.query(sql), counts);
            millis[round] = (System.nanoTime() - began) / 1e6;
        }
        return median(millis);
    }

    private void compareCpu(Installation functions, long gatewayPid) throws IOException, InterruptedException {
        var ids = new HashMap<String, Long>();
        engine.query("SELECT user_id, uid FROM " + MAPPING)
                .lines()
                .map(line -> line.split("\t", 2))
                .forEach(row -> ids.put(row[0], Long.valueOf(row[1])));
        var random = new Random(1);
        List<String> keys = List.copyOf(ids.keySet());
        List<Block> blocks = Stream.generate(() -> block(keys, ids, random))
                .limit(DISTINCT_BLOCKS)
                .toList();
        double hapax = nanosPerCall(List.of("/bin/sh", "-c", functions.command(SqlFunction.ID)), gatewayPid, blocks);
        double peer;
        try (var redis = new RedisFunction(bench.rig().newDirectory("redis"), ids)) {
            peer = nanosPerCall(redis.command(), redis.serverPid(), blocks);
        }
        bench.text().table("An id among " + whole(ids.size()) + " known keys", "CPU outside ClickHouse");
        bench.text().add("`hapax_id`: its process and the gateway", whole(hapax) + " ns");
        bench.text().add("Redis hash: its process and the server", whole(peer) + " ns");
        bench.target("CPU of `hapax_id` on known keys", "2x less than Redis", times(peer / hapax), peer >= 2 * hapax);
    }

    private static Block block(List<String> keys, Map<String, Long> ids, Random random) {
        var rows = new ByteArrayOutputStream();
        ByteBuffer answer = ByteBuffer.allocate(BLOCK_ROWS * Long.BYTES).order(ByteOrder.LITTLE_ENDIAN);
        rows.writeBytes((BLOCK_ROWS + "\n").getBytes(US_ASCII));
        for (int row = 0; row < BLOCK_ROWS; row++) {
            String key = keys.get(random.nextInt(keys.size()));
            String text = (char) MAPPING.length() + MAPPING + (char) STRING_TYPE + (char) key.length() + key;
            rows.writeBytes(text.getBytes(US_ASCII));
            answer.putLong(ids.getOrDefault(key, 0L));
        }
        return new Block(rows.toByteArray(), answer.array());
    }

    private double nanosPerCall(List<String> command, long serverPid, List<Block> blocks)
            throws IOException, InterruptedException {
        int count = bench.scale().batches() / 4;
        Process function = new ProcessBuilder(command)
                .redirectError(ProcessBuilder.Redirect.INHERIT)
                .start();
        try {
            var cpu = new Cpu(List.of(function.pid(), serverPid));
            ask(function, blocks, Math.max(DISTINCT_BLOCKS, count / 4));
            long before = cpu.nanosWhenIdle();
            ask(function, blocks, count);
            return (double) (cpu.nanos() - before) / count / BLOCK_ROWS;
        } finally {
            function.destroyForcibly();
        }
    }

    private static void ask(Process function, List<Block> blocks, int count) throws IOException {
        for (int i = 0; i < count; i++) {
            Block block = blocks.get(i % blocks.size());
            function.getOutputStream().write(block.rows);
            function.getOutputStream().flush();
            if (!Arrays.equals(function.getInputStream().readNBytes(block.ids.length), block.ids)) {
                throw new IllegalStateException("The function's ids are not those of the table");
            }
        }
    }
}
