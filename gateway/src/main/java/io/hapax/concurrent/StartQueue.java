package io.hapax.concurrent;

import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;

/**
 * Lets a gateway's tables start a few at a time, so that a thousand of them do not overwhelm ClickHouse after a restart or a
 * fail-over. Most permits are reserved for tables that a request is waiting for, so those never queue behind idle tables
 * that are slow to load. Thread-safe.
 */
public final class StartQueue {
    static final int IDLE_PERMITS = 4;
    static final int ALL_PERMITS = 16;

    /** How soon a table moves ahead once a request waits for it. */
    private static final Duration TICK = Duration.ofMillis(20);

    public interface Permit extends AutoCloseable {
        /** To be called once. */
        @Override
        void close();
    }

    /** The future makes each waiter distinct. */
    private record Waiter(BooleanSupplier urgent, BooleanSupplier cancelled, CompletableFuture<Boolean> admitted) {}

    private final Scheduler scheduler;
    private final Set<Waiter> waiters = new LinkedHashSet<>();
    private int taken;
    private boolean ticking;

    public StartQueue(Scheduler scheduler) {
        this.scheduler = scheduler;
    }

    /**
     * Waits for the caller's turn. Any thread may evaluate the two conditions, which must not block.
     *
     * @param urgent whether a request waits for the table
     * @return empty if the wait was cancelled
     */
    public Optional<Permit> enter(BooleanSupplier urgent, BooleanSupplier cancelled) {
        var waiter = new Waiter(urgent, cancelled, new CompletableFuture<>());
        synchronized (this) {
            waiters.add(waiter);
        }
        admit();
        if (startsTicking()) {
            scheduler.spawn(this::tick);
        }
        scheduler.await(waiter.admitted);
        return waiter.admitted.join() ? Optional.of(this::release) : Optional.empty();
    }

    private void release() {
        synchronized (this) {
            taken--;
        }
        admit();
    }

    private synchronized boolean startsTicking() {
        boolean starts = !ticking && !waiters.isEmpty();
        ticking |= starts;
        return starts;
    }

    private synchronized boolean keepsTicking() {
        ticking = !waiters.isEmpty();
        return ticking;
    }

    /** One thread watches the conditions for all waiters. */
    private void tick() {
        while (keepsTicking()) {
            scheduler.sleep(TICK);
            admit();
        }
    }

    /** The conditions may take their tables' locks, so they are evaluated without holding this one. */
    private void admit() {
        List<Waiter> inOrder;
        synchronized (this) {
            inOrder = List.copyOf(waiters);
        }
        for (Waiter waiter : inOrder) {
            if (waiter.cancelled.getAsBoolean()) {
                cancel(waiter);
            } else if (waiter.urgent.getAsBoolean()) {
                admit(waiter, ALL_PERMITS);
            }
        }
        inOrder.forEach(waiter -> admit(waiter, IDLE_PERMITS));
    }

    private synchronized void admit(Waiter waiter, int limit) {
        if (taken < limit && waiters.remove(waiter)) {
            taken++;
            waiter.admitted.complete(true);
        }
    }

    private synchronized void cancel(Waiter waiter) {
        if (waiters.remove(waiter)) {
            waiter.admitted.complete(false);
        }
    }
}
