package io.hapax.protocol;

import java.io.IOException;

/** The keys in memory cannot be caught up with the table, and must be read anew. */
public final class OutdatedKeysException extends IOException {
    private static final long serialVersionUID = 1;

    public OutdatedKeysException() {
        super("its keys must be read anew");
    }
}
