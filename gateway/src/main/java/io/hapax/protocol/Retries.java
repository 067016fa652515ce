package io.hapax.protocol;

import io.hapax.api.GuardException;
import io.hapax.api.RefusedException;

/** Decides whether one sender's rows are sent again after a failed commit. For one thread. */
public final class Retries {
    /** How often rows are sent again after a lost connection or session, before the sender gets the error. */
    private static final int MAX_RETRIES = 2;

    private int retries;
    private boolean alone;

    /**
     * Returns if the rows that did not land are worth sending again, and otherwise throws the error.
     *
     * @param shared whether the commit held other senders' rows, which may have caused a refusal
     */
    public void allowAfter(GuardException error, boolean shared) throws GuardException {
        if (error instanceof RefusedException refusal && shared && refusal.mayBeCausedByRows()) {
            alone = true;
        } else if (error instanceof RefusedException || retries++ >= MAX_RETRIES) {
            throw error;
        }
    }

    /** Whether the rows need a commit of their own, to find out if ClickHouse refuses them or another sender's. */
    public boolean alone() {
        return alone;
    }
}
