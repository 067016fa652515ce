package io.hapax.store.server;

import io.hapax.api.StoppedException;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Request;
import java.io.IOException;
import java.util.Optional;
import java.util.UUID;

/** Checks that no proxy or load balancer in front of a server defeats the fence. */
public final class ProxyCheck {
    /** Differs from one server to the next. */
    public static final String IDENTITY = "concat(toString(serverUUID()), ' ', hostName(), ' ', toString(tcpPort()))";

    /** Two servers behind a balancer that picks at random pass for one in 256 checks. */
    private static final int PROBES = 8;

    private ProxyCheck() {}

    /** Some proxies pass on only the parameters that they know. The fence and the resend of a commit need these. */
    public static void requireParameters(ClickHouse http) throws IOException {
        String token = "hapax-" + UUID.randomUUID();
        Request echo = Request.of("SELECT getSetting('insert_deduplication_token') FORMAT TSVRaw")
                .with("insert_deduplication_token", token);
        if (!http.text(echo).equals(token)) {
            throw stripped("insert_deduplication_token");
        }
        if (identityIn(Request.of("SELECT 1").with("session_id", token).with("session_check", "1"), http)
                .isPresent()) {
            throw stripped("session_id or session_check");
        }
    }

    /** SharedMergeTree's servers sit behind one balancer, so a session could not be closed where it was opened. */
    public static void requireNotCloud(ClickHouse http) throws IOException {
        String sql = "SELECT value FROM system.settings WHERE name = 'cloud_mode' FORMAT TSVRaw";
        if (http.text(Request.of(sql)).equals("1")) {
            throw new StoppedException(
                    "The server at " + http.url() + " is ClickHouse Cloud, which is not supported."
                            + " The gateway could not tell which of its nodes holds a session, and so could not stop a late insert");
        }
    }

    private static StoppedException stripped(String parameter) {
        return new StoppedException("Something between the gateway and ClickHouse drops the URL parameter " + parameter
                + ". Point --clickhouse at the server itself, or let the proxy pass all parameters");
    }

    /**
     * Behind a load balancer, a session that is not found may only be elsewhere. Each probe has a connection of its own, and
     * every other one is in a session, since a balancer may go by either.
     */
    public static void requireOneServer(ClickHouse http) throws IOException {
        Request plain = Request.of("SELECT " + IDENTITY + " FORMAT TSVRaw").header("Connection", "close");
        Request opening =
                plain.with("session_id", "hapax-probe-" + UUID.randomUUID()).with("session_timeout", "60");
        Optional<String> first = identityIn(opening, http);
        for (int probe = 1; probe <= PROBES; probe++) {
            // Two in a row, or a balancer that takes turns could give the session one server, and the rest the other.
            Request next = probe % 4 < 2 ? opening.with("session_check", "1") : plain;
            if (!identityIn(next, http).equals(first)) {
                throw new StoppedException(
                        "More than one server answers at " + http.url() + ", as behind a load balancer."
                                + " The gateway could not tell which holds its sessions, and so could not stop a late insert."
                                + " Point --clickhouse at one server, or list the replicas with commas between them");
            }
        }
        identityIn(opening.with("session_check", "1").with("close_session", "1"), http);
    }

    /** Empty if the request's session is not there. */
    private static Optional<String> identityIn(Request request, ClickHouse http) throws IOException {
        try {
            return Optional.of(http.text(request));
        } catch (ClickHouseException error) {
            if (error.is(ErrorCode.SESSION_NOT_FOUND)) {
                return Optional.empty();
            }
            throw error;
        }
    }
}
