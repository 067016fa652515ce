package io.hapax.protocol;

import java.time.Duration;
import java.util.Collections;
import java.util.List;

/** Pauses that double from one failure to the next, so that retries do not add to an overload. For one thread. */
public final class Backoff {
    private final Duration first;
    private final Duration longest;
    private Duration next;

    public Backoff(Duration first, Duration longest) {
        this.first = first;
        this.longest = longest;
        this.next = first;
    }

    public Duration next() {
        Duration pause = next;
        next = Collections.min(List.of(pause.multipliedBy(2), longest));
        return pause;
    }

    public void reset() {
        next = first;
    }
}
