package io.hapax.embedded;

/** The embedded ClickHouse cannot be fetched or started. The message is written for the operator. */
public final class EngineException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    EngineException(String message) {
        super(message);
    }

    EngineException(String message, Throwable cause) {
        super(message, cause);
    }
}
