package io.hapax.clickhouse;

import java.io.IOException;

/** No connection was to be had, so the statement never left. */
public final class UnsentException extends IOException {
    private static final long serialVersionUID = 1;

    UnsentException(IOException cause) {
        super(cause.getMessage(), cause);
    }
}
