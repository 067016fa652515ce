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

    @Override
    public String getMessage() {
        return reason;
    }
}
