package io.hapax.kafka.decode;

import java.io.IOException;

/** A record needs the result of an earlier change, which has not been applied yet and may lie in another partition. */
public final class TooEarlyException extends IOException {
    private static final long serialVersionUID = 1;

    TooEarlyException(String reason) {
        super(reason);
    }
}
