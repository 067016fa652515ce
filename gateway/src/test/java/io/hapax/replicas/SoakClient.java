package io.hapax.replicas;

import static io.hapax.testing.Usage.range;

import io.hapax.testing.GatewayCalls;
import io.hapax.testing.Reply;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Function;

/**
 * Sends a table overlapping batches, each until it is acknowledged. A batch that is refused does not hold up the next, so the
 * table's pauses and a single batch's wait are measured apart.
 */
final class SoakClient {
    private static final int BATCH = 20;
    private static final int OVERLAP = 5;
    private static final int MAX_OPEN_BATCHES = 32;
    private static final Duration INTERVAL = Duration.ofMillis(500);

    final String table;
    private final Function<List<Integer>, Reply> send;
    private final ScheduledExecutorService ticker = Executors.newSingleThreadScheduledExecutor();
    private final ExecutorService senders = Executors.newCachedThreadPool();
    private final ConcurrentSkipListMap<Integer, Long> openSince = new ConcurrentSkipListMap<>();
    private final AtomicInteger next = new AtomicInteger();
    private final AtomicInteger newestAcknowledged = new AtomicInteger();
    private final AtomicLong acknowledgedNanos = new AtomicLong(System.nanoTime());
    private final AtomicLong longestPause = new AtomicLong();
    private final AtomicLong longestWait = new AtomicLong();
    private volatile String lastError = "";

    /** The longest time without any acknowledgement, and the longest that one batch waited for its own. */
    record Delays(Duration pause, Duration batch) {}

    SoakClient(String table, Function<List<Integer>, Reply> send) {
        this.table = table;
        this.send = send;
        var unused = ticker.scheduleWithFixedDelay(this::startBatch, 0, INTERVAL.toMillis(), TimeUnit.MILLISECONDS);
    }

    private void startBatch() {
        if (openSince.size() < MAX_OPEN_BATCHES) {
            int first = next.getAndAdd(BATCH);
            openSince.put(first, System.nanoTime());
            // Every other batch repeats keys of the one before, so a key in doubt holds up two batches at most.
            List<Integer> metrics = range(first % (2 * BATCH) == 0 ? first : first - OVERLAP, first + BATCH);
            senders.execute(() -> deliver(first, metrics));
        }
    }

    private void deliver(int first, List<Integer> metrics) {
        while (!isAcknowledged(metrics) && !senders.isShutdown()) {
            LockSupport.parkNanos(INTERVAL.toNanos());
        }
        long now = System.nanoTime();
        longestPause.accumulateAndGet(now - acknowledgedNanos.getAndSet(now), Math::max);
        longestWait.accumulateAndGet(now - openSince.get(first), Math::max);
        newestAcknowledged.accumulateAndGet(first, Math::max);
        openSince.remove(first);
    }

    private boolean isAcknowledged(List<Integer> metrics) {
        try {
            Reply reply = send.apply(metrics);
            lastError = reply.status() == 200 ? lastError : reply.text();
            return reply.status() == 200;
        } catch (UncheckedIOException gatewayDown) {
            return false;
        }
    }

    /** How many metrics have been sent. */
    int sent() {
        return next.get();
    }

    /** Whether all metrics below that number have been acknowledged, and one above it. */
    boolean hasPassed(int sent) {
        return openSince.headMap(sent).isEmpty() && newestAcknowledged.get() >= sent;
    }

    /** Since the last call. */
    Delays takeDelays() {
        return new Delays(Duration.ofNanos(longestPause.getAndSet(0)), Duration.ofNanos(longestWait.getAndSet(0)));
    }

    void finish() throws InterruptedException {
        ticker.shutdown();
        ticker.awaitTermination(1, TimeUnit.MINUTES);
        GatewayCalls.patiently().alias(toString()).until(openSince::isEmpty);
    }

    void close() {
        ticker.shutdown();
        senders.shutdown();
    }

    @Override
    public String toString() {
        return table + ": " + lastError;
    }
}
