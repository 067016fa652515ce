package io.hapax.load.soak;

import io.hapax.testing.GatewayCalls;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;

/**
 * For each table, writers that send overlapping batches and retry them shuffled, and a reader that compares the table with
 * the acknowledged keys. The reader runs throughout, because a later batch may bring a lost key back. Thread-safe.
 */
final class Clients implements AutoCloseable {
    private static final Executor OWN_THREAD = task -> new Thread(task).start();

    /** @param timeout after which a writer sends again, and leaves the earlier request running */
    record Pace(int writersPerTable, Duration timeout, Duration writerPause, Duration readerPause) {}

    private final Pace pace;
    private final List<AcknowledgedKeys> acknowledgedKeys;
    private final Random seeds;

    /** Each running request holds a permit, and a pause holds all. */
    private final Semaphore sending = new Semaphore(Integer.MAX_VALUE, true);

    private final List<CompletableFuture<Void>> threads = new ArrayList<>();
    private volatile boolean stopped;

    Clients(Deployment deployment, long seed) {
        pace = deployment.pace();
        acknowledgedKeys = deployment.tables().stream()
                .map(soakTable -> new AcknowledgedKeys(deployment, soakTable))
                .toList();
        seeds = new Random(seed);
        for (AcknowledgedKeys acknowledgements : acknowledgedKeys) {
            for (int writer = 0; writer < pace.writersPerTable; writer++) {
                var random = new Random(seeds.nextLong());
                repeat(() -> deliver(acknowledgements, random), pace.writerPause);
            }
            repeat(() -> readIfUp(acknowledgements), pace.readerPause);
        }
    }

    /** Waits until every table has acknowledged a request sent after this call, and fails if that takes too long. */
    void awaitProgress() {
        List<BooleanSupplier> tables =
                acknowledgedKeys.stream().map(AcknowledgedKeys::progress).toList();
        GatewayCalls.patiently()
                .alias("every table is served again")
                .until(() -> tables.stream().allMatch(BooleanSupplier::getAsBoolean));
    }

    void awaitFailure() {
        int failed = failures();
        GatewayCalls.patiently().alias("a request fails").until(() -> failures() > failed);
    }

    private int failures() {
        return acknowledgedKeys.stream().mapToInt(AcknowledgedKeys::failures).sum();
    }

    void whilePaused(Runnable action) {
        sending.acquireUninterruptibly(Integer.MAX_VALUE);
        try {
            action.run();
        } finally {
            sending.release(Integer.MAX_VALUE);
        }
    }

    /** Sends every key once more, so that one which a gateway has forgotten shows as doubled. */
    void replayAll() {
        for (AcknowledgedKeys acknowledgements : acknowledgedKeys) {
            List<Integer> keys = acknowledgements.acknowledged();
            acknowledgements.read();
            GatewayCalls.patiently().alias("a replay is served").until(() -> acknowledgements.send(keys, seeds));
        }
    }

    List<AcknowledgedKeys> acknowledgedKeys() {
        return acknowledgedKeys;
    }

    void finish() {
        close();
        threads.forEach(CompletableFuture::join);
        whilePaused(() -> acknowledgedKeys.forEach(AcknowledgedKeys::read));
    }

    @Override
    public void close() {
        stopped = true;
    }

    private void repeat(Runnable step, Duration pause) {
        Runnable loop = () -> {
            while (!stopped) {
                step.run();
                LockSupport.parkNanos(pause.toNanos());
            }
        };
        threads.add(CompletableFuture.runAsync(loop, OWN_THREAD));
    }

    private void deliver(AcknowledgedKeys acknowledgements, Random random) {
        List<Integer> keys = acknowledgements.nextBatch(random);
        while (!stopped) {
            Collections.shuffle(keys, random);
            if (sendInTime(acknowledgements, List.copyOf(keys), random)) {
                return;
            }
            LockSupport.parkNanos(pace.writerPause.toNanos());
        }
    }

    private boolean sendInTime(AcknowledgedKeys acknowledgements, List<Integer> keys, Random random) {
        sending.acquireUninterruptibly();
        return CompletableFuture.supplyAsync(() -> acknowledgements.send(keys, random), OWN_THREAD)
                .whenComplete((stored, failure) -> sending.release())
                .copy()
                .completeOnTimeout(false, pace.timeout.toMillis(), TimeUnit.MILLISECONDS)
                .join();
    }

    private static void readIfUp(AcknowledgedKeys acknowledgements) {
        try {
            acknowledgements.read();
        } catch (UncheckedIOException down) {
            // A later read checks the same rows.
        }
    }
}
