package io.hapax.api;

import java.time.Duration;
import java.time.Instant;
import java.time.InstantSource;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;

/** Tracks a table's failed inserts, so that a table that refuses them does not pass for healthy. Thread-safe. */
public final class InsertFailures {
    /** With this many failures and no success between them, the table counts as refusing every insert. */
    private static final int STREAK = 3;

    /** How long the last failure is reported once an insert has succeeded, and how long until then. */
    private static final Duration SHOWN_AFTER_SUCCESS = Duration.ofMinutes(1);

    private static final Duration SHOWN = Duration.ofMinutes(30);
    private static final int MAX_MESSAGE_CHARS = 1000;

    /**
     * The failures of late.
     *
     * @param all whether no insert has succeeded since they began
     * @param since milliseconds since 1970
     * @param message the last one's error, which may quote a row
     */
    public record Recent(long inserts, boolean all, long since, String message) {}

    private final InstantSource clock;
    private long total;
    private Instant last = Instant.MIN;
    private @Nullable Recent recent;

    /** The failures since the last success. */
    private volatile @Nullable Recent streak;

    InsertFailures(InstantSource clock) {
        this.clock = clock;
    }

    public synchronized void failed(String error) {
        String message = StringUtils.abbreviateMiddle(error, "…", MAX_MESSAGE_CHARS);
        expire();
        total++;
        last = clock.instant();
        recent = extend(recent, false, message);
        streak = extend(streak, true, message);
    }

    public void succeeded() {
        if (streak != null) {
            streak = null;
        }
    }

    synchronized long total() {
        return total;
    }

    public synchronized @Nullable Recent recent() {
        expire();
        Recent inARow = streak;
        return inARow != null && inARow.inserts >= STREAK ? inARow : recent;
    }

    private Recent extend(@Nullable Recent earlier, boolean all, String message) {
        return earlier == null
                ? new Recent(1, all, last.toEpochMilli(), message)
                : new Recent(earlier.inserts + 1, all, earlier.since, message);
    }

    private void expire() {
        if (recent != null
                && last.plus(streak == null ? SHOWN_AFTER_SUCCESS : SHOWN).isBefore(clock.instant())) {
            recent = null;
            streak = null;
        }
    }
}
