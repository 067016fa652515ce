package io.hapax.guard;

import io.hapax.sql.TableName;
import java.util.HexFormat;

/**
 * What the parts of one guard share.
 *
 * @param keeper wakes the guard's {@link Keeper}
 */
record GuardContext(
        TableName table, GuardOptions options, Store store, Scheduler scheduler, Safeguards safeguards, Alarm keeper) {

    String newId() {
        return HexFormat.of().toHexDigits(scheduler.random());
    }

    String newToken() {
        return "hapax-" + newId() + newId();
    }

    /** Never throws: a lane that died with its commit would leave the keys pending for ever. */
    Outcome insert(Session session, Commit commit) {
        try {
            return store.table().insert(session, commit);
        } catch (RuntimeException | OutOfMemoryError unexpected) {
            return new Outcome.InDoubt(new UnavailableException("The commit broke off", unexpected));
        }
    }
}
