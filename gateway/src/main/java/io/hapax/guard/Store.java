package io.hapax.guard;

import io.hapax.dictionary.Dictionary;
import io.hapax.dictionary.Extent;
import io.hapax.rows.Keys;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** ClickHouse, as one guard sees it. Every call blocks, and one that throws may still take effect later. */
public record Store(Sessions sessions, Table table, Archive archive) {
    /** Who may write, and the sessions they write in. */
    public interface Sessions {
        /** The account under which this store's sessions are opened. */
        String account();

        /** Picks the server that all further calls of this store go to, and names it. Only replicas give a choice. */
        String chooseServer() throws IOException;

        /**
         * The owners from that epoch on, the last one, and all that are not yet retired. None is missing that was
         * registered before this call, on whichever replica.
         */
        List<Registration> owners(long fromEpoch) throws IOException;

        void register(Owner owner) throws IOException;

        /** Records that these owners can never write again. */
        void retire(List<Owner> owners) throws IOException;

        void open(Session session) throws IOException;

        /** Closes the session on that server, unless a statement is running in it. */
        Probe close(Session session, String server) throws IOException;

        /**
         * Returns if every insert that has ended on those servers is either agreed on by all replicas or gone for good.
         * A replica that lost Keeper's answer shows the rows for minutes without knowing which.
         */
        void requireSettled(Set<String> servers) throws IOException;

        record Registration(Owner owner, String account, String server, boolean retired) {
            public static Optional<Registration> last(List<Registration> known) {
                return known.stream().max(Comparator.comparing(Registration::owner));
            }
        }

        /** What an attempt to close a session found. Only {@code ABSENT} proves that it is gone. */
        enum Probe {
            ABSENT,
            IDLE,
            BUSY
        }
    }

    /** The guarded table and its views. */
    public interface Table {
        /**
         * Looks at the table from inside the session, so a restart of the server cannot go unnoticed. A replica first
         * fetches what the others have stored or removed.
         *
         * @throws StoppedException if the table cannot be guarded as it is
         */
        Look look(Session session) throws IOException;

        Outcome insert(Session session, Commit commit);

        /** Reads the rows in the range, those hidden by a lightweight DELETE too. */
        void read(Definition definition, RowRange range, RowSink sink) throws IOException;

        Census count(RowRange range) throws IOException;

        /** Whether a part with a later block may have been dropped or emptied since. Not for a replicated table. */
        boolean mayHaveLostBlocks(long afterBlock, ServerClock since) throws IOException;

        /** The blocks with a later number that a TTL may have taken rows from. */
        Map<Block, ExpiredBlock> expiredBlocks(long afterBlock) throws IOException;

        /** Why a commit made after that look could double rows if it were sent again; empty if it cannot. */
        Optional<String> resendHazard(Look before) throws IOException;

        /** Whether the server remembers a failure, at or after that second, that can leave one of these views behind. */
        boolean viewFailedSince(List<TableName> views, long serverTime) throws IOException;

        /**
         * Brings a view in doubt back in line.
         *
         * @throws RefusedException if that cannot be done, and nothing is still running
         */
        void repair(Session session, Doubt doubt, Doubt.Repair how) throws IOException;

        /**
         * An inserted block with rows that are due to expire.
         *
         * @param rows how many it came with
         * @param wholly whether all of them are due, and not just some
         */
        record ExpiredBlock(long rows, boolean wholly) {}

        record Census(long rows, long blocks) {}

        interface RowSink {
            /** Row {@code i} has key {@code i}, came in {@code blocks[i]}, and is visible if {@code exists[i]}. */
            void accept(Keys keys, long[] blocks, boolean[] exists) throws IOException;
        }
    }

    /** The durable form of the dictionary, and the checkpoints. */
    public interface Archive {
        Optional<Checkpoint> lastCheckpoint() throws IOException;

        void save(Session session, Checkpoint checkpoint) throws IOException;

        /** Stores each shard's keys between the two extents, marked as written by the session's owner. */
        void saveKeys(Session session, Dictionary dictionary, List<Extent> from, List<Extent> to) throws IOException;

        long countKeys(Lineage lineage) throws IOException;

        /** Deletes the keys of all writers. */
        void deleteKeys(Session session) throws IOException;

        /** Reads one shard's keys in order, from that ordinal up to the first that is missing. */
        void readKeys(Lineage lineage, int shard, int from, KeySink sink) throws IOException;

        interface KeySink {
            void accept(Keys keys) throws IOException;
        }
    }
}
