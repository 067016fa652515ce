package io.hapax.api;

/** The table has changed hands. Its new owner may be asked at once. */
public final class MovedException extends UnavailableException {
    private static final long serialVersionUID = 1;

    public MovedException(String reason) {
        super(reason);
    }
}
