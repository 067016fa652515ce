package io.hapax.guard;

import io.hapax.rows.Keys;
import io.hapax.types.TableSchema;
import java.time.Duration;
import java.util.BitSet;
import java.util.Optional;

/**
 * A guarded table, wherever its keys are: in a {@link Guard} of this gateway or of another, or spread over shards.
 * Thread-safe; a method that returns no future may block, unless it says otherwise.
 */
public interface Guarded extends Receiver {
    GuardOptions options();

    /** Never blocks. */
    GuardStatus status();

    /** Waits, for at most that long, for a look that makes the status current. It takes no table from another gateway. */
    void refresh(Duration patience);

    /** The schema in which the methods below take keys. It does not wait for the commits in flight. */
    TableSchema keySchema() throws GuardException;

    /** Which of the keys the table holds. It does not wait for the commits in flight, and leaves their keys out. */
    BitSet holds(Keys keys, TableSchema encodedUnder) throws GuardException;

    /** Which of the keys would be dropped as duplicates now. */
    BitSet knows(Keys keys) throws GuardException;

    /**
     * Which of the keys a writer of another shard must drop. The caller sees to it that none of them is submitted here
     * meanwhile. Keys that this table has never met need no look, so it can answer for those while its server is down.
     */
    BitSet vouch(Keys keys, TableSchema encodedUnder) throws GuardException;

    /** Forgets those of the keys that no row has, which takes a read of the whole table. Returns how many. */
    int forget(Keys keys) throws GuardException;

    Audit verify() throws GuardException;

    /** Ends a doubt, after a repair if one is given. Returns false if there is no such doubt. */
    boolean settleDoubt(String id, Optional<Doubt.Repair> repair) throws GuardException;

    @Override
    default long arrive() {
        return Stamps.next();
    }

    @Override
    default boolean takesRowsAsKeys() {
        return false;
    }
}
