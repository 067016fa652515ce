package io.hapax.load.soak;

import io.hapax.testing.GatewayCalls;
import io.hapax.testing.Usage;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.stream.Collectors;

/**
 * Writers that send overlapping batches and retry them shuffled, and a reader that holds the table against what they were
 * told. The reader runs throughout, because a later batch may bring a lost key back. Thread-safe.
 */
final class Clients implements AutoCloseable {
    private static final int WRITERS = 3;
    private static final int NEW_KEYS = 10;
    private static final int REPEATED_KEYS = 10;

    /** Most repeated keys are this recent, so that they meet commits still in flight. */
    private static final int RECENT_KEYS = 60;

    private static final long WRITER_PAUSE_MILLIS = 200;
    private static final long READER_PAUSE_MILLIS = 1000;

    record Tally(int acknowledged, int requests, int failures, int readings, int lost, int doubled) {
        @Override
        public String toString() {
            return "%d keys acknowledged in %d requests, of which %d failed; in %d readings: %d lost, %d doubled"
                    .formatted(acknowledged, requests, failures, readings, lost, doubled);
        }
    }

    private final Site site;
    private final Set<Integer> acknowledged = ConcurrentHashMap.newKeySet();
    private final Set<Integer> lost = ConcurrentHashMap.newKeySet();
    private final Set<Integer> doubled = ConcurrentHashMap.newKeySet();
    private final AtomicInteger nextKey = new AtomicInteger();
    private final AtomicInteger requests = new AtomicInteger();
    private final AtomicInteger failures = new AtomicInteger();
    private final AtomicInteger readings = new AtomicInteger();

    /** The number of the latest request to have been acknowledged. */
    private final AtomicInteger served = new AtomicInteger();

    private final ReadWriteLock sending = new ReentrantReadWriteLock(true);
    private final List<CompletableFuture<Void>> threads = new ArrayList<>();
    private volatile boolean stopped;

    Clients(Site site, long seed) {
        this.site = site;
        var seeds = new Random(seed);
        for (int writer = 0; writer < WRITERS; writer++) {
            var random = new Random(seeds.nextLong());
            repeat(() -> deliver(batch(random), random), WRITER_PAUSE_MILLIS);
        }
        repeat(this::readIfUp, READER_PAUSE_MILLIS);
    }

    /** Waits until a request sent after this call is acknowledged, and fails if that takes too long. */
    void awaitProgress() {
        int sent = requests.get();
        GatewayCalls.patiently().alias("the gateway serves again").until(() -> served.get() > sent);
    }

    void awaitFailure() {
        int failed = failures.get();
        GatewayCalls.patiently().alias("a request fails").until(() -> failures.get() > failed);
    }

    void whilePaused(Runnable action) {
        sending.writeLock().lock();
        try {
            action.run();
        } finally {
            sending.writeLock().unlock();
        }
    }

    Tally finish() {
        close();
        threads.forEach(CompletableFuture::join);
        read();
        return new Tally(
                acknowledged.size(), requests.get(), failures.get(), readings.get(), lost.size(), doubled.size());
    }

    @Override
    public void close() {
        stopped = true;
    }

    private void repeat(Runnable step, long pauseMillis) {
        Runnable loop = () -> {
            while (!stopped) {
                step.run();
                pause(pauseMillis);
            }
        };
        threads.add(CompletableFuture.runAsync(loop, task -> new Thread(task).start()));
    }

    private List<Integer> batch(Random random) {
        int end = nextKey.addAndGet(NEW_KEYS);
        var keys = new ArrayList<>(Usage.range(end - NEW_KEYS, end));
        // Half of the batches repeat nothing, since the gateway takes a shorter way with those.
        if (random.nextBoolean()) {
            random.ints(REPEATED_KEYS, Math.max(0, end - RECENT_KEYS), end).forEach(keys::add);
            keys.add(random.nextInt(end));
        }
        return keys;
    }

    /** A key's partition changes from one sending to the next, so ClickHouse's own deduplication is no help. */
    private void deliver(List<Integer> keys, Random random) {
        while (!stopped) {
            Collections.shuffle(keys, random);
            if (send(keys.stream().map(key -> Usage.row(key, random.nextInt(2))).collect(Collectors.joining()))) {
                acknowledged.addAll(keys);
                return;
            }
            failures.incrementAndGet();
            pause(WRITER_PAUSE_MILLIS);
        }
    }

    private boolean send(String rows) {
        sending.readLock().lock();
        try {
            int request = requests.incrementAndGet();
            boolean stored =
                    site.insert(site.usage.table(), "JSONEachRow", rows).status() == 200;
            served.accumulateAndGet(stored ? request : 0, Math::max);
            return stored;
        } catch (UncheckedIOException unanswered) {
            return false;
        } finally {
            sending.readLock().unlock();
        }
    }

    private void readIfUp() {
        try {
            read();
        } catch (UncheckedIOException down) {
            // The next reading, and the last, see the same rows.
        }
    }

    private void read() {
        var missing = new HashSet<>(acknowledged);
        var seen = new HashSet<Integer>();
        for (int key : site.usage.stored()) {
            missing.remove(key);
            if (!seen.add(key)) {
                doubled.add(key);
            }
        }
        lost.addAll(missing);
        readings.incrementAndGet();
    }

    private static void pause(long millis) {
        LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(millis));
    }
}
