package io.hapax.tables;

import io.hapax.api.DedupTable;
import io.hapax.upsert.PrimaryKeyTable;
import java.util.Optional;

/**
 * Where one insert goes: to a primary-key table, else to a guard, else straight to ClickHouse. Close it, at least once, when the
 * insert has ended, because a new guard waits for that before it reads the table.
 */
public record Route(Optional<DedupTable> guard, Optional<PrimaryKeyTable> primaryKey, Runnable onClose)
        implements AutoCloseable {
    @Override
    public void close() {
        onClose.run();
    }
}
