package io.hapax.http;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Credentials;
import io.hapax.clickhouse.ErrorCode;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * The sessions and query ids that requests are using. ClickHouse lets one request at a time use each, but does not see
 * a guarded insert as one request, so the gateway keeps that rule for it. Thread-safe.
 */
final class SessionLocks {
    /** The gateway's own sessions fence its writes. */
    private static final String RESERVED_SESSIONS = "hapax-";

    private final Set<List<Object>> taken = ConcurrentHashMap.newKeySet();

    void claimSession(Exchange exchange, Credentials account) throws ClickHouseException {
        String id = exchange.parameters.get("session_id").orElse("");
        if (id.startsWith(RESERVED_SESSIONS)) {
            throw ErrorCode.ACCESS_DENIED.because(
                    "session ids that begin with " + RESERVED_SESSIONS + " are the gateway's own");
        }
        if (!id.isEmpty() && !claim(exchange, List.of(account, "session", id))) {
            throw ErrorCode.SESSION_IS_LOCKED.because("session " + id + " is locked by a concurrent client");
        }
    }

    void claimQueryId(Exchange exchange, Credentials account) throws ClickHouseException {
        String id = exchange.parameters.get("query_id").orElse("");
        if (!id.isEmpty() && !claim(exchange, List.of(account, "query", id))) {
            throw ErrorCode.QUERY_WITH_SAME_ID_IS_ALREADY_RUNNING.because(
                    "a query with id = " + id + " is already running");
        }
    }

    private boolean claim(Exchange exchange, List<Object> name) {
        boolean free = taken.add(name);
        if (free) {
            exchange.<AutoCloseable>hold(() -> taken.remove(name));
        }
        return free;
    }
}
