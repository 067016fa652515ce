package io.hapax.protocol;

import java.io.IOException;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/** Who may write, and the sessions they write in. */
public interface SessionBackend {
    /** The account under which this store's sessions are opened. */
    String account();

    /** Picks the server that all further calls of this store go to, and names it. Only replicas give a choice. */
    String chooseServer() throws IOException;

    /**
     * The owners from that epoch on, the last one, and all that are not yet retired. None is missing that was
     * registered before this call, on whichever replica.
     */
    List<Registration> owners(long fromEpoch) throws IOException;

    void register(WriterEpoch owner) throws IOException;

    /** Records that these owners can never write again. */
    void retire(List<WriterEpoch> owners) throws IOException;

    void open(Session session) throws IOException;

    /** Closes the session on that server, unless a statement is running in it. */
    Probe close(Session session, String server) throws IOException;

    /**
     * Returns if every insert that has ended on those servers is either agreed on by all replicas or gone for good.
     * A replica that lost Keeper's answer shows the rows for minutes without knowing which.
     */
    void requireSettled(Set<String> servers) throws IOException;

    record Registration(WriterEpoch owner, String account, String server, boolean retired) {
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
