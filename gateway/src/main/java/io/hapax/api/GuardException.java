package io.hapax.api;

import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** Why a guard did not store a batch. Whatever the reason, sending the rows again is safe. */
public abstract sealed class GuardException extends IOException
        permits RefusedException, StaleSchemaException, StoppedException, UnavailableException {
    private static final long serialVersionUID = 1;

    private final String reason;

    GuardException(String reason, @Nullable Throwable cause) {
        super(reason, cause);
        this.reason = reason;
    }

    /** Returns the failure itself if it is a guard's, and otherwise an {@link UnavailableException} that says what failed. */
    public static GuardException from(String what, Throwable failure) {
        return failure instanceof GuardException error ? error : new UnavailableException(what, failure);
    }

    @Override
    public String getMessage() {
        return reason;
    }
}
