package io.hapax.guard;

import io.hapax.sql.TableName;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.Set;

/** The two things that the simulation does to a guard and its users cannot. */
public final class Internals {
    public enum Safeguard {
        FENCE,
        DEFERRAL,
        FRESHNESS,

        // These are in the store, so the model of it leaves them out.
        SYNC,
        BLOCKS_IN_FLIGHT,
        PARTS_IN_KEEPER,
        SURVEYS,
        LAYOUT
    }

    private Internals() {}

    public static Guard guardWithout(
            Set<Safeguard> off, TableName table, GuardOptions options, Store store, Scheduler scheduler, Path files) {
        var safeguards = new Safeguards(
                !off.contains(Safeguard.FENCE), !off.contains(Safeguard.DEFERRAL), !off.contains(Safeguard.FRESHNESS));
        return new Guard(new GuardContext(table, options, store, scheduler, safeguards, new Alarm()), files);
    }

    /** Makes the dictionary refuse all work, as it does once its disk has been full. */
    public static void failFiles(Guard guard) {
        Term term = guard.keeper.term;
        try {
            if (term != null) {
                term.ledger().dictionary.close();
            }
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
