package io.hapax.protocol;

import io.hapax.api.GuardException;
import io.hapax.api.RefusedException;
import io.hapax.api.UnavailableException;
import java.time.Duration;
import java.util.Optional;

/** How an INSERT ended. Only {@link Stored} and {@link Fenced} say what the table holds. */
public sealed interface Outcome {
    /** The table and all its views have the rows. */
    record Stored() implements Outcome {}

    /** It never started, because its server was unreachable or its session was gone. */
    record Fenced() implements Outcome {}

    /** ClickHouse ended it with an error. Some or all of the rows may have landed. */
    record Refused(RefusedException error) implements Outcome {}

    /**
     * It may have landed, and until its session is closed it still may.
     *
     * @param expiry if present, it also cannot land once this time has passed and its replica has then lost its session with
     *     Keeper
     */
    record InDoubt(UnavailableException error, Optional<Duration> expiry) implements Outcome {
        public InDoubt(UnavailableException error) {
            this(error, Optional.empty());
        }
    }

    /** The error of an INSERT that may have left rows behind. */
    default Optional<GuardException> failure() {
        if (this instanceof Refused refused) {
            return Optional.of(refused.error);
        }
        return this instanceof InDoubt doubt ? Optional.of(doubt.error) : Optional.empty();
    }
}
