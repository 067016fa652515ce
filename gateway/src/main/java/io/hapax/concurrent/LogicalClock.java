package io.hapax.concurrent;

import java.util.concurrent.atomic.AtomicLong;

/** Orders events across all guards of the process, independently of the wall clock. */
public final class LogicalClock {
    private static final AtomicLong LAST = new AtomicLong();

    private LogicalClock() {}

    /** A number greater than all given before. */
    public static long next() {
        return LAST.incrementAndGet();
    }
}
