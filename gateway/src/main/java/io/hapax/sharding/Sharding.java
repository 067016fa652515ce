package io.hapax.sharding;

import io.hapax.api.GuardException;
import io.hapax.rows.Keys;
import io.hapax.types.TableSchema;
import java.util.BitSet;
import java.util.Optional;

/** How a Distributed table assigns rows to shards, which are counted from 0. Every call may block. */
public interface Sharding {
    /** The table's schema. Its key is the guard's, followed by the other columns that the sharding key reads. */
    TableSchema schema() throws GuardException;

    /** The same, read after the call began. */
    TableSchema freshSchema() throws GuardException;

    /** The shard of each row, given the values of the schema's key. */
    int[] shardsOf(Keys values, TableSchema schema) throws GuardException;

    /**
     * The shards that may hold a key which belongs on another, as after a shard was added.
     *
     * @throws UnavailableException unless every shard has been scanned since the writers of earlier topologies were fenced
     */
    BitSet withMisplacedKeys() throws GuardException;

    /** Why the table cannot take rows as it is now defined, as of a second ago. Never blocks. */
    Optional<GuardException> problem();

    /** Counts the rows whose key another row has too, on whichever shard. */
    long duplicateRows() throws GuardException;
}
