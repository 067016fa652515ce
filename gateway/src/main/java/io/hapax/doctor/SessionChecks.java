package io.hapax.doctor;

import io.hapax.api.StoppedException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Reply;
import io.hapax.clickhouse.Request;
import io.hapax.store.server.PinnedSettings;
import io.hapax.tables.Diagnostics;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.locks.LockSupport;

/** Checks what fencing needs: that all requests reach one server whole, and that it keeps and closes sessions. */
record SessionChecks(ExaminedServer server) {

    /** A server may release or close a session a moment after its reply. */
    private static final int ATTEMPTS = 20;

    private static final Duration PAUSE = Duration.ofMillis(50);

    /** ClickHouse sends none of these. */
    private static final List<String> PROXY_HEADERS = List.of("Server", "Via");

    Finding route() throws IOException {
        try {
            Diagnostics.requireDirectRoute(server.http());
        } catch (StoppedException unsupported) {
            return Finding.error(unsupported.getMessage() + ".");
        }
        return proxyHeader()
                .map(header -> Finding.note("A proxy answers for the server (" + header + "). If it is a balancer that"
                        + " fails over to other servers, list those in --clickhouse instead, with commas between them:"
                        + " the gateway can stop a late insert only on the server that took it."))
                .orElse(Finding.ok("All requests reach one server, with their parameters."));
    }

    private Optional<String> proxyHeader() throws IOException {
        try (Reply reply = server.http().send(ExaminedServer.request("SELECT 1"))) {
            reply.body().readAllBytes();
            return PROXY_HEADERS.stream()
                    .flatMap(name -> reply.header(name).map(value -> name + ": " + value).stream())
                    .findFirst();
        }
    }

    Finding sessions() throws IOException {
        Request session = ExaminedServer.request("SELECT 1").with("session_id", "hapax-doctor-" + UUID.randomUUID());
        try {
            server.http().text(session.with("session_timeout", "" + PinnedSettings.SESSION_TIMEOUT_SECONDS));
        } catch (ClickHouseException error) {
            if (!error.is(ErrorCode.INVALID_SESSION_TIMEOUT)) {
                throw error;
            }
            return Finding.error(
                    "The server refuses sessions of %1$s seconds. Set max_session_timeout to %1$s or more in its configuration."
                            .formatted(PinnedSettings.SESSION_TIMEOUT_SECONDS));
        }
        // The short timeout ends the session even if it cannot be closed.
        Request existing = session.with("session_check", "1").with("session_timeout", "2");
        if (isGone(existing.with("close_session", "1"))) {
            return Finding.error("A session was gone by the next request."
                    + " Point --clickhouse at one server, not at a load balancer.");
        }
        for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
            if (isGone(existing)) {
                return Finding.ok("Sessions can be opened and closed.");
            }
            LockSupport.parkNanos(PAUSE.toNanos());
        }
        return Finding.error("Sessions cannot be closed, so the gateway could not stop a late insert."
                + " Set enable_http_close_session to true in the server's configuration,"
                + " and let any proxy pass the URL parameter close_session.");
    }

    /** Runs the request, and returns whether its session was not found. */
    private boolean isGone(Request request) throws IOException {
        for (int attempt = 1; ; attempt++) {
            try {
                server.http().text(request);
                return false;
            } catch (ClickHouseException error) {
                if (error.is(ErrorCode.SESSION_NOT_FOUND)) {
                    return true;
                }
                if (!error.is(ErrorCode.SESSION_IS_LOCKED) || attempt == ATTEMPTS) {
                    throw error;
                }
                LockSupport.parkNanos(PAUSE.toNanos());
            }
        }
    }
}
