package io.hapax.protocol;

import io.hapax.api.Counters;
import io.hapax.api.GuardException;
import io.hapax.api.GuardOptions;
import io.hapax.api.UnavailableException;
import io.hapax.concurrent.Scheduler;
import io.hapax.concurrent.StartQueue;
import io.hapax.concurrent.WakeUp;
import io.hapax.sql.TableName;
import java.time.Duration;
import java.util.HexFormat;
import java.util.OptionalLong;

/** What all parts of one table's writer share. Thread-safe. */
public final class TableContext {
    /** How long a request waits for a recovery, a repair or a mutation, before it gets a 503. */
    public static final Duration TIMEOUT = Duration.ofSeconds(20);

    public final TableName table;
    public final GuardOptions options;
    public final Store store;
    public final Scheduler scheduler;
    final StartQueue starts;
    public final Counters counters = new Counters();

    /** Wakes the {@link TableCoordinator}. */
    public final WakeUp coordinator = new WakeUp();

    public final SnapshotBarrier barrier = new SnapshotBarrier(coordinator);
    public final InFlightWrites writes = new InFlightWrites();

    public TableContext(TableName table, GuardOptions options, Store store, Scheduler scheduler, StartQueue starts) {
        this.starts = starts;
        this.table = table;
        this.options = options;
        this.store = store;
        this.scheduler = scheduler;
    }

    public String newId() {
        return HexFormat.of().toHexDigits(scheduler.random());
    }

    public String newToken() {
        return "hapax-" + newId() + newId();
    }

    /** Never throws, or the commit's keys would stay pending for ever. */
    public Outcome insert(Session session, Commit commit) {
        try {
            writes.begin(session);
            Outcome outcome = store.table().insert(session, commit);
            if (outcome instanceof Outcome.InDoubt doubt) {
                OptionalLong expiry = doubt.expiry().stream()
                        .mapToLong(time -> scheduler.nanos() + time.toNanos())
                        .findAny();
                writes.add(new InFlightWrites.LateCommit(session.epoch(), commit, expiry));
            }
            writes.answered(session);
            return outcome;
        } catch (RuntimeException | OutOfMemoryError unexpected) {
            return new Outcome.InDoubt(new UnavailableException("The commit broke off", unexpected));
        }
    }

    /** The error of a table that cannot be served without the parts of a replica that is down. */
    public UnavailableException waitingFor(String replica) {
        return new UnavailableException(("Table %s waits for the replica '%s', which is down and alone has some of its"
                        + " data. Inserts go on once it is back, or has been removed with SYSTEM DROP REPLICA")
                .formatted(table, replica));
    }

    /** Wraps any failure as one that can be reported to a client. */
    public GuardException explain(Throwable failure) {
        return failure instanceof GuardException error
                ? error
                : new UnavailableException("Cannot guard " + table + " just now", failure);
    }
}
