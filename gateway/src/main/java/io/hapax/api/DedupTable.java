package io.hapax.api;

import io.hapax.concurrent.LogicalClock;
import io.hapax.rows.Batch;
import io.hapax.rows.Keys;
import io.hapax.types.TableSchema;
import java.time.Duration;
import java.util.BitSet;
import java.util.Optional;

/**
 * A guarded table, wherever its keys are: in this gateway, in another, or spread over shards.
 * Thread-safe; a method that returns no future may block, unless it says otherwise.
 */
public interface DedupTable extends BatchSink {
    GuardOptions options();

    /** Never blocks. */
    GuardStatus status();

    /** Whether calls now go to another gateway. Never blocks. */
    default boolean isRemote() {
        return false;
    }

    /** It takes a new snapshot before it answers false. */
    default boolean hasSchema(TableSchema schema) throws GuardException {
        return schema().equals(schema) || schemaAfter(arrive()).equals(schema);
    }

    /** Waits until the status is current. It never takes the table from another gateway. */
    void refresh(Duration timeout);

    /** The schema in which keys are encoded for the methods below. It does not wait for the commits in flight. */
    TableSchema keySchema() throws GuardException;

    /** Which of the keys the table holds. It does not wait for the commits in flight, and leaves their keys out. */
    BitSet containsCached(Keys keys, TableSchema encodedUnder) throws GuardException;

    /** Which of the keys would be dropped as duplicates now. */
    BitSet containsFresh(Keys keys) throws GuardException;

    /**
     * Tells another shard's writer which of its rows it must not store. The caller ensures that none of their keys is submitted here
     * meanwhile. Keys that are not in the dictionary need no query, so those are answered even while this shard is down.
     */
    Verdicts checkForOtherShard(Batch batch, TableSchema encodedUnder) throws GuardException;

    /** Forgets those of the keys that no row has, and returns how many. Without keys, it reads the whole table again. */
    int forget(Keys keys) throws GuardException;

    /** Drops the keys from now on, and returns once none is being written. They must be in {@code hapax.erased} already. */
    void markErased(Keys keys, TableSchema encodedUnder) throws GuardException;

    /** Puts the views of a shard, counted from 0, in doubt over that many more duplicate rows that have been removed. */
    void reportCountedDuplicates(int shard, long rows) throws GuardException;

    VerifyReport verify() throws GuardException;

    /** Ends a doubt, after a repair if one is given. Returns false if there is no such doubt. */
    boolean settleDoubt(String id, Optional<Doubt.Repair> repair) throws GuardException;

    @Override
    default long arrive() {
        return LogicalClock.next();
    }

    @Override
    default boolean takesRowsAsKeys() {
        return false;
    }
}
