package io.hapax.api;

/** The table, as it is now defined, cannot be guarded. Inserts resume once an operator fixes it. */
public final class StoppedException extends GuardException {
    private static final long serialVersionUID = 1;

    public StoppedException(String reason) {
        super(reason, null);
    }
}
