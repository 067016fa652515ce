package io.hapax.store;

import io.hapax.guard.Guard;
import java.util.Optional;

/**
 * The way that one insert takes: through a guard, or past it. Close it when the insert has ended, since a new guard on
 * its table waits for that before it reads the table.
 */
public final class Route implements AutoCloseable {
    private final Optional<Guard> guard;
    private final Runnable onClose;

    Route(Optional<Guard> guard, Runnable onClose) {
        this.guard = guard;
        this.onClose = onClose;
    }

    public Optional<Guard> guard() {
        return guard;
    }

    /** May be called more than once. */
    @Override
    public void close() {
        onClose.run();
    }
}
