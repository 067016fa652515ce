package io.hapax.protocol;

import java.io.IOException;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * What the {@link Fence} needs of ClickHouse: the register of epochs, and the sessions that they write in. The default methods
 * are right for a single server, where an insert that has ended is in the table or never will be.
 */
public interface SessionBackend {
    /** The account that opens the sessions. No other can close them. */
    String account();

    /** Picks the replica that all further statements of this {@link Store} go to, and returns its id. */
    String chooseServer() throws IOException;

    /** The epochs from that number on, the newest one, and all that are active, on whichever replica they were registered. */
    List<Registration> owners(long fromEpoch) throws IOException;

    void register(WriterEpoch epoch) throws IOException;

    /** Records that these epochs can never write again. */
    void retire(List<Registration> epochs) throws IOException;

    void open(Session session) throws IOException;

    /** Closes the session on that server, unless a statement is running in it. */
    Probe close(Session session, String server) throws IOException;

    /** Returns once the inserts that have asked Keeper to commit them, on any replica, have succeeded or failed. */
    default void awaitKeeperCommits() throws IOException {}

    /**
     * Throws unless every insert that has ended on those servers is either known to all replicas or gone for good. A replica
     * that lost Keeper's answer to an insert shows its rows for minutes without knowing which.
     */
    default void requireSettled(Set<String> servers) throws IOException {}

    /** Whether the replica has no session with Keeper just now. */
    default boolean isInactive(String server) throws IOException {
        return false;
    }

    /** Catches up on the table. Returns the replicas that are down and have parts which this one lacks: their names by id. */
    default Map<String, String> fetchParts() throws IOException {
        return Map.of();
    }

    /** The same for the checkpoints and their dictionaries. */
    default Map<String, String> fetchCheckpoints() throws IOException {
        return Map.of();
    }

    /** A row of {@code hapax.owners}. An epoch is active until it is retired. */
    record Registration(WriterEpoch epoch, String account, String server, boolean retired) {
        public static Optional<Registration> last(List<Registration> known) {
            return known.stream().max(Comparator.comparing(Registration::epoch));
        }

        public static List<Registration> active(List<Registration> known) {
            return known.stream().filter(other -> !other.retired).toList();
        }
    }

    /** What an attempt to close a session found. Only {@code ABSENT} proves that it is gone. */
    enum Probe {
        ABSENT,
        IDLE,
        BUSY
    }
}
