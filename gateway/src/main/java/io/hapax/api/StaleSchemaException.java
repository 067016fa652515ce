package io.hapax.api;

/** The columns changed after the batch was scanned, so it must be scanned again. */
public final class StaleSchemaException extends GuardException {
    private static final long serialVersionUID = 1;

    public StaleSchemaException() {
        super("The table's columns changed while the rows were on their way; send them again", null);
    }
}
