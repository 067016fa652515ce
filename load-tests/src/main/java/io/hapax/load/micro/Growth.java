package io.hapax.load.micro;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.hapax.dictionary.KeyIdSet;
import io.hapax.dictionary.Resolved;
import io.hapax.load.rig.Child;
import io.hapax.load.rig.Tables;
import io.hapax.load.traffic.Billing;
import io.hapax.load.traffic.Workload;
import io.hapax.rows.Keys;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** Fills a dictionary from JSON rows, in a JVM of its own with a small heap, and then tries it in hard conditions. */
public final class Growth {
    public static final int HEAP_MEGABYTES = 512;

    private static final int[] STEP_PERCENTS = {1, 2, 5, 10, 20, 50, 100};
    private static final int PARALLEL_ROUNDS = 5;
    private static final int PARALLEL_BATCHES = 100;
    private static final int EVICTIONS = 3;
    private static final int EVICTED_BATCH_ROWS = 1000;
    private static final Path FILES = Path.of("dictionary");
    private static final String RESULT_FILE = "growth.json";

    /** CPU per new row on the way to {@code keys}: with scanner and bitmap, and in the dictionary alone. */
    public record Step(long keys, double rowNanos, double dictionaryNanos, double indexBytesPerKey) {}

    /** The mean over batches that each met an evicted index. */
    public record Eviction(int batchKeys, double millis, double megabytesRead) {}

    public record Result(
            List<Step> steps,
            double loadedKeysPerSecond,
            double reopenSeconds,
            Eviction eviction,
            double twoThreadSpeedup) {}

    private final TableSchema schema;
    private long dictionaryWallNanos;

    private Growth(TableSchema schema) {
        this.schema = schema;
    }

    /** The directory must hold the billing table's {@linkplain Tables#saveSchema schema}. */
    public static Result measure(Path directory, long keys) throws IOException, InterruptedException {
        List<String> heap = List.of("-Xms" + HEAP_MEGABYTES + "m", "-Xmx" + HEAP_MEGABYTES + "m", "-XX:+UseParallelGC");
        new Child(directory.resolve("growth.log"), Child.java(heap, Growth.class, keys), Map.of()).join();
        return new ObjectMapper().readValue(directory.resolve(RESULT_FILE).toFile(), Result.class);
    }

    public static void main(String[] arguments) throws IOException, InterruptedException {
        var growth = new Growth(Tables.loadSchema(Path.of(".")));
        new ObjectMapper().writeValue(Path.of(RESULT_FILE).toFile(), growth.run(Long.parseLong(arguments[0])));
    }

    private Result run(long keys) throws IOException, InterruptedException {
        double speedup = twoThreadSpeedup(Math.min(PARALLEL_BATCHES, (int) (keys / Workload.BATCH_ROWS)));
        try (var warmUp = new KeyIndex(FILES)) {
            var unused = fill(warmUp, new KeyIdSet(KeyIndex.BUCKETS), keys / 50);
        }
        dictionaryWallNanos = 0;
        try (var index = new KeyIndex(FILES)) {
            var live = new KeyIdSet(KeyIndex.BUCKETS);
            var steps = new ArrayList<Step>();
            for (int percent : STEP_PERCENTS) {
                steps.add(fill(index, live, keys * percent / 100));
            }
            check(live.size() == keys && index.dictionary().keyCount() == keys, "Not every key got an id of its own");
            long began = System.nanoTime();
            index.reopen();
            double reopenSeconds = (System.nanoTime() - began) / 1e9;
            return new Result(steps, keys * 1e9 / dictionaryWallNanos, reopenSeconds, evicted(index, keys), speedup);
        }
    }

    private Step fill(KeyIndex index, KeyIdSet live, long to) throws IOException {
        long from = live.size();
        long rowNanos = 0;
        long dictionaryNanos = 0;
        for (long at = from; at < to; at += Workload.BATCH_ROWS) {
            byte[] body = Billing.json(Billing.range(at, Math.min(to, at + Workload.BATCH_ROWS)));
            long began = cpuNanos();
            Keys keys = scan(body);
            long scanned = cpuNanos();
            long wall = System.nanoTime();
            Resolved resolved = index.dictionary().resolve(keys);
            dictionaryWallNanos += System.nanoTime() - wall;
            dictionaryNanos += cpuNanos() - scanned;
            for (long id : resolved.ids()) {
                live.add(id);
            }
            rowNanos += cpuNanos() - began;
        }
        double rows = (double) (to - from);
        return new Step(
                to, rowNanos / rows, dictionaryNanos / rows, index.dictionary().indexBytes() / (double) to);
    }

    /** Each batch is half stored keys and half new ones, and meets an index of which nothing is in memory. */
    private Eviction evicted(KeyIndex index, long keys) throws IOException, InterruptedException {
        var replay = new Workload.Replay(keys, EVICTED_BATCH_ROWS / 2, true);
        long nanos = 0;
        long readBefore = PageCache.bytesRead();
        for (int round = 0; round < EVICTIONS; round++) {
            long next = index.dictionary().keyCount();
            long[] rows = LongStream.concat(
                            Arrays.stream(replay.batch(round)), LongStream.range(next, next + replay.rows()))
                    .toArray();
            PageCache.evictMappingsEndingIn(".index");
            long began = System.nanoTime();
            int added = index.dictionary().resolve(Billing.keys(rows)).added();
            nanos += System.nanoTime() - began;
            check(added == replay.rows(), "Without memory, " + added + " keys were taken for new");
        }
        return new Eviction(
                EVICTED_BATCH_ROWS, nanos / 1e6 / EVICTIONS, (PageCache.bytesRead() - readBefore) / 1e6 / EVICTIONS);
    }

    private double twoThreadSpeedup(int batches) throws IOException {
        var workload = new Workload.Fresh(0, Workload.BATCH_ROWS, 0);
        List<byte[]> bodies = IntStream.range(0, batches)
                .mapToObj(batch -> Billing.json(workload.batch(batch)))
                .toList();
        // The first rounds warm the JVM.
        var speedups = new double[2 * PARALLEL_ROUNDS];
        for (int round = 0; round < speedups.length; round++) {
            speedups[round] = wallNanos(bodies, 1) / (double) wallNanos(bodies, 2);
        }
        Arrays.sort(speedups, PARALLEL_ROUNDS, speedups.length);
        return speedups[PARALLEL_ROUNDS + PARALLEL_ROUNDS / 2];
    }

    private long wallNanos(List<byte[]> bodies, int threads) throws IOException {
        try (var index = new KeyIndex(FILES)) {
            int share = bodies.size() / threads;
            long began = System.nanoTime();
            IntStream.range(0, threads)
                    .mapToObj(thread -> bodies.subList(thread * share, (thread + 1) * share))
                    .map(own ->
                            CompletableFuture.runAsync(() -> resolveAll(index, own), task -> new Thread(task).start()))
                    .toList()
                    .forEach(CompletableFuture::join);
            return System.nanoTime() - began;
        }
    }

    private void resolveAll(KeyIndex index, List<byte[]> bodies) {
        try {
            for (byte[] body : bodies) {
                index.dictionary().resolve(scan(body));
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private Keys scan(byte[] body) {
        return Tables.scan(Billing.FORMAT, schema, List.of(), body).keys();
    }

    private static long cpuNanos() {
        return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
    }

    private static void check(boolean condition, String otherwise) {
        if (!condition) {
            throw new IllegalStateException(otherwise);
        }
    }
}
