package io.hapax.api;

/** The guard is temporarily unavailable, and will recover by itself. */
public sealed class UnavailableException extends GuardException permits MovedException {
    private static final long serialVersionUID = 1;

    public UnavailableException(String reason) {
        super(reason, null);
    }

    public UnavailableException(String what, Throwable cause) {
        super(what + ": " + (cause.getMessage() == null ? cause : cause.getMessage()), cause);
    }
}
