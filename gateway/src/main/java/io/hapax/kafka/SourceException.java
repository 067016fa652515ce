package io.hapax.kafka;

import java.io.IOException;

/** Why a source cannot be made, changed or run as asked. */
public final class SourceException extends IOException {
    private static final long serialVersionUID = 1;

    private final int status;

    private SourceException(int status, String reason) {
        super(reason);
        this.status = status;
    }

    static SourceException invalid(String reason) {
        return new SourceException(400, reason);
    }

    public static SourceException unknown(String name) {
        return new SourceException(404, "There is no source " + name);
    }

    static SourceException conflict(String reason) {
        return new SourceException(409, reason);
    }

    /** The HTTP status. */
    public int status() {
        return status;
    }
}
