package io.hapax.guard;

import io.hapax.sql.TableName;
import java.util.HexFormat;

/**
 * What the parts of one guard share.
 *
 * @param keeper wakes the guard's {@link Keeper}
 */
record GuardContext(
        TableName table,
        GuardOptions options,
        Store store,
        Scheduler scheduler,
        Safeguards safeguards,
        Alarm keeper,
        Writes writes) {

    GuardContext(
            TableName table,
            GuardOptions options,
            Store store,
            Scheduler scheduler,
            Safeguards safeguards,
            Alarm keeper) {
        this(table, options, store, scheduler, safeguards, keeper, new Writes());
    }

    String newId() {
        return HexFormat.of().toHexDigits(scheduler.random());
    }

    String newToken() {
        return "hapax-" + newId() + newId();
    }

    /** Never throws: a lane that died with its commit would leave the keys pending for ever. */
    Outcome insert(Session session, Commit commit) {
        try {
            writes.begin(session);
            Outcome outcome = store.table().insert(session, commit);
            if (!(outcome instanceof Outcome.InDoubt)) {
                writes.answered(session);
            }
            return outcome;
        } catch (RuntimeException | OutOfMemoryError unexpected) {
            return new Outcome.InDoubt(new UnavailableException("The commit broke off", unexpected));
        }
    }
}
