package io.hapax.protocol;

import io.hapax.api.UnavailableException;
import io.hapax.parts.InactiveParts;
import io.hapax.parts.PartFilter;
import io.hapax.parts.PartTracker;
import io.hapax.parts.TableSnapshot;
import io.hapax.rows.Batch;
import io.hapax.rows.Keys;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.util.BitSet;
import java.util.Map;

/** The guarded table in ClickHouse. Thread-safe. */
public interface TableBackend {
    /**
     * Runs inside the session, so neither a restart of the server nor another writer can go unnoticed. A replica first
     * fetches what the others have stored or removed.
     *
     * @throws StoppedException if the table cannot be guarded as it is
     */
    TableSnapshot snapshot(Session session) throws IOException;

    /** As {@link PartTracker.History#inactiveSince}. */
    InactiveParts inactiveSince(long time, boolean withHashes) throws IOException;

    /** For a replicated table: by partition, a number that rises whenever a block number is drawn. */
    default Map<String, Long> blockCounters() throws IOException {
        throw new UnavailableException("The table is not replicated");
    }

    /** It stores nothing if the key columns no longer have the types that the commit names. */
    Outcome insert(Session session, Commit commit);

    /**
     * Reads the key of every row in the selected parts.
     *
     * @param snapshot gives the key's types, and the parts that decide each row's {@link Origin}
     * @throws StoppedException if rows are hidden from the service account
     */
    void read(TableSnapshot snapshot, PartFilter parts, KeySink sink) throws IOException;

    /**
     * Those of the keys that a row in the selected parts has, in any order.
     *
     * @param afterMutations whether to leave out the rows that an unfinished DELETE will remove
     * @throws StoppedException if rows are hidden from the service account
     */
    Keys find(TableSchema schema, Keys keys, PartFilter parts, boolean afterMutations) throws IOException;

    /** The keys of those of the rows that the table's TTL would delete now, in any order. */
    Keys expired(TableSchema schema, Batch batch, BitSet rows) throws IOException;

    /** Where a row was found. */
    enum Origin {
        /** In a part that the snapshot lists, or that was made of such parts alone. */
        SNAPSHOT,
        /** In a merge of such parts with later ones. */
        MIXED,
        LATER
    }

    interface KeySink {
        void accept(Keys keys, Origin[] origins) throws IOException;
    }
}
