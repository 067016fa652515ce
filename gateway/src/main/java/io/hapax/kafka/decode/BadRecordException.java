package io.hapax.kafka.decode;

import java.io.IOException;

/** A record cannot be decoded through its own fault, so it becomes a dead letter with this message. */
public final class BadRecordException extends IOException {
    private static final long serialVersionUID = 1;

    BadRecordException(String reason) {
        super(reason);
    }
}
