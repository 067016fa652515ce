package io.hapax.tables;

import io.hapax.api.DedupTable;
import io.hapax.upsert.PrimaryKeyTable;
import java.util.Optional;

/**
 * The way that one insert takes: through a guard, or past it. Close it when the insert has ended, since a new guard on
 * its table waits for that before it reads the table.
 */
public final class Route implements AutoCloseable {
    private final Optional<DedupTable> guard;
    private final Optional<PrimaryKeyTable> primaryKey;
    private final Runnable onClose;

    Route(Optional<DedupTable> guard, Optional<PrimaryKeyTable> primaryKey, Runnable onClose) {
        this.primaryKey = primaryKey;
        this.guard = guard;
        this.onClose = onClose;
    }

    public Optional<DedupTable> guard() {
        return guard;
    }

    /** If this is present, rows go to it and not to the guard. */
    public Optional<PrimaryKeyTable> primaryKey() {
        return primaryKey;
    }

    /** May be called more than once. */
    @Override
    public void close() {
        onClose.run();
    }
}
