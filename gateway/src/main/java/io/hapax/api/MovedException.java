package io.hapax.api;

/** Another gateway now owns the table. The caller may retry there at once. */
public final class MovedException extends UnavailableException {
    private static final long serialVersionUID = 1;

    public MovedException(String reason) {
        super(reason);
    }
}
