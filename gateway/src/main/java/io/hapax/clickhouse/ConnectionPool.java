package io.hapax.clickhouse;

import io.vertx.core.Vertx;
import io.vertx.core.http.HttpClientOptions;
import io.vertx.core.net.TrustOptions;
import java.io.IOException;
import java.net.Socket;
import java.net.URI;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLException;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSocket;
import org.jspecify.annotations.Nullable;

/** Connections for the gateway's own statements. There is no limit, so a commit never waits for one. Thread-safe. */
final class ConnectionPool {
    private static final long SWEEP_MILLIS = 500;

    private final Vertx vertx;
    private final HttpClientOptions options;
    private final long sweeper;
    private final Map<URI, Deque<Connection>> idle = new HashMap<>();
    private final Set<Connection> busy = new HashSet<>();
    private volatile @Nullable SSLContext tls;
    private boolean closed;

    /** @param options gives the connect timeout, the trusted certificates and whether to verify host names */
    ConnectionPool(Vertx vertx, HttpClientOptions options) {
        this.vertx = vertx;
        this.options = options;
        sweeper = vertx.setPeriodic(SWEEP_MILLIS, timer -> sweep());
    }

    /** The connection is the caller's until it is released. */
    Connection acquire(URI server, Duration timeout) throws UnsentException {
        Connection connection = null;
        try {
            while ((connection = takeIdle(server)) != null
                    && !(connection.isReusable() && connection.transport.isQuiet())) {
                release(connection, false);
            }
            if (connection == null) {
                connection = new Connection(new Transport(server));
                register(connection);
                Duration limit = Duration.ofMillis(Math.min(options.getConnectTimeout(), timeout.toMillis()));
                connection.transport.connect(limit, this::secure);
            }
            connection.transport.setTimeout(timeout);
            return connection;
        } catch (IOException failure) {
            if (connection != null) {
                release(connection, false);
            }
            throw new UnsentException(failure);
        }
    }

    /** The one used last, so that the others expire. */
    private synchronized @Nullable Connection takeIdle(URI server) {
        Connection connection = idleTo(server).poll();
        if (connection != null) {
            busy.add(connection);
        }
        return connection;
    }

    private Deque<Connection> idleTo(URI server) {
        return idle.computeIfAbsent(server, any -> new ArrayDeque<>());
    }

    private synchronized void register(Connection connection) throws IOException {
        if (closed) {
            throw new IOException("The client is closed");
        }
        busy.add(connection);
    }

    private Socket secure(Socket plain, String host) throws IOException {
        var socket = (SSLSocket) tlsContext().getSocketFactory().createSocket(plain, host, plain.getPort(), true);
        SSLParameters parameters = socket.getSSLParameters();
        parameters.setEndpointIdentificationAlgorithm(options.isVerifyHost() ? "HTTPS" : null);
        socket.setSSLParameters(parameters);
        try {
            socket.startHandshake();
        } catch (SSLException refused) {
            throw new SSLException("No SSL connection to " + host + ": " + refused.getMessage(), refused);
        }
        return socket;
    }

    /** Made at first use, since it takes long and most deployments need none. */
    private SSLContext tlsContext() throws SSLException {
        SSLContext context = tls;
        if (context == null) {
            try {
                TrustOptions trust = options.getTrustOptions();
                context = SSLContext.getInstance("TLS");
                context.init(
                        null,
                        trust == null
                                ? null
                                : trust.getTrustManagerFactory(vertx).getTrustManagers(),
                        null);
            } catch (Exception unusable) {
                throw new SSLException("Cannot read the trusted certificates: " + unusable.getMessage(), unusable);
            }
            tls = context;
        }
        return context;
    }

    /** @param finished whether its response has been read to the end */
    synchronized void release(Connection connection, boolean finished) {
        if (busy.remove(connection) && finished && !closed && connection.isReusable()) {
            idleTo(connection.transport.server).push(connection);
        } else {
            connection.transport.close();
        }
    }

    /** Fails the statements that are running on those connections. */
    synchronized void abort(Predicate<Transport> chosen, String reason) {
        busy.removeIf(connection -> {
            boolean aborted = chosen.test(connection.transport);
            if (aborted) {
                connection.transport.abort(new IOException(reason));
            }
            return aborted;
        });
    }

    private synchronized void sweep() {
        busy.forEach(connection -> connection.transport.abortIfWriteTimedOut());
        for (Deque<Connection> connections : idle.values()) {
            while (!connections.isEmpty() && (closed || !connections.getLast().isReusable())) {
                connections.removeLast().transport.close();
            }
        }
    }

    /** Aborts the statements that outlast the grace period. It does not block. */
    synchronized void close(Duration grace) {
        closed = true;
        vertx.cancelTimer(sweeper);
        sweep();
        Runnable abortAll = () -> abort(any -> true, "The client is closed");
        if (grace.isZero()) {
            abortAll.run();
        } else {
            vertx.setTimer(grace.toMillis(), timer -> abortAll.run());
        }
    }
}
