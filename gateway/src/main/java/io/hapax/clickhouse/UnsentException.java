package io.hapax.clickhouse;

import java.io.IOException;

/** No connection could be opened, so the statement was never sent. */
public final class UnsentException extends IOException {
    private static final long serialVersionUID = 1;

    UnsentException(IOException cause) {
        super(cause.getMessage(), cause);
    }
}
