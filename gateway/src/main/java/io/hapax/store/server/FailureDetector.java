package io.hapax.store.server;

import java.time.Duration;

/**
 * Tells an unreachable server from a slow one. If every gateway handed its tables over whenever a poll was late, the
 * take-overs would keep the server slow. So the timeout adapts to the recent gaps between answers. Thread-safe.
 */
final class FailureDetector {
    private static final long LEAST_SILENCE_NANOS = Duration.ofSeconds(5).toNanos();
    private static final long MOST_SILENCE_NANOS = Duration.ofSeconds(30).toNanos();
    private static final int GAPS_OF_SILENCE = 4;

    /** With a poll a second, the longest silence is forgotten in under twenty. */
    private static final double DECAY = 0.9;

    private long answeredNanos;
    private long silenceNanos = LEAST_SILENCE_NANOS;

    FailureDetector(long nowNanos) {
        answeredNanos = nowNanos;
    }

    synchronized void answered(long nowNanos) {
        long wanted = Math.max(GAPS_OF_SILENCE * (nowNanos - answeredNanos), (long) (DECAY * (double) silenceNanos));
        silenceNanos = Math.max(LEAST_SILENCE_NANOS, Math.min(MOST_SILENCE_NANOS, wanted));
        answeredNanos = nowNanos;
    }

    synchronized boolean holds(long nowNanos) {
        return nowNanos - answeredNanos < silenceNanos;
    }
}
