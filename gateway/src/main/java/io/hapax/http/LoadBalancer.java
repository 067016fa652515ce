package io.hapax.http;

import java.util.ArrayDeque;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/**
 * Keeps a stopping gateway's port open until its load balancer has taken it out. A balancer acts only after a few failed
 * health checks, so their interval is measured while the gateway runs. Thread-safe.
 */
final class LoadBalancer {
    /** The default of HAProxy and of Kubernetes. */
    private static final int FAILED_CHECKS = 3;

    /** Within the 10 s after which Docker kills a process. */
    private static final long MAX_WAIT_NANOS = TimeUnit.SECONDS.toNanos(8);

    /** So long without a client's request shows that no balancer sends any more. */
    private static final long QUIET_NANOS = TimeUnit.SECONDS.toNanos(1);

    /** When the latest health checks arrived, the oldest first. Several balancers may take turns. */
    private final ArrayDeque<Long> checks = new ArrayDeque<>();

    private volatile long lastRequestNanos = System.nanoTime() - QUIET_NANOS;

    synchronized void healthChecked() {
        checks.add(System.nanoTime());
        if (checks.size() > 8) {
            checks.remove();
        }
    }

    void requestArrived() {
        lastRequestNanos = System.nanoTime();
    }

    /** To be called once health checks fail. Returns at once if nobody makes them regularly. */
    void awaitRemoval() {
        long start = System.nanoTime();
        long interval = checkInterval(start);
        long noticed = FAILED_CHECKS * interval + interval / 2;
        for (long now = start; interval > 0 && now - start < MAX_WAIT_NANOS; now = System.nanoTime()) {
            if (now - start > noticed && now - lastRequestNanos > QUIET_NANOS) {
                return;
            }
            LockSupport.parkNanos(QUIET_NANOS / 20);
        }
    }

    /** The longest recent gap between checks; 0 if they have stopped or never began. */
    private synchronized long checkInterval(long now) {
        long longest = 0;
        long previous = checks.isEmpty() ? now : checks.element();
        for (long check : checks) {
            longest = Math.max(longest, check - previous);
            previous = check;
        }
        return now - previous > 2 * longest + QUIET_NANOS ? 0 : longest;
    }
}
