package io.hapax.http;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Credentials;
import io.hapax.clickhouse.ErrorCode;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * The sessions and query ids that are in use. ClickHouse allows one request at a time for each. It sees a guarded
 * insert as several requests, so the gateway enforces that rule itself. Thread-safe.
 */
final class SessionLocks {
    /** The gateway's own sessions fence its writes. */
    private static final String RESERVED_SESSIONS = "hapax-";

    private final Set<List<Object>> locked = ConcurrentHashMap.newKeySet();

    void lockSession(Exchange exchange, Credentials account) throws ClickHouseException {
        String id = exchange.parameters.get("session_id").orElse("");
        if (id.startsWith(RESERVED_SESSIONS)) {
            throw ErrorCode.ACCESS_DENIED.because(
                    "session ids that begin with " + RESERVED_SESSIONS + " are the gateway's own");
        }
        if (!id.isEmpty() && !lock(exchange, List.of(account, "session", id))) {
            throw ErrorCode.SESSION_IS_LOCKED.because("session " + id + " is locked by a concurrent client");
        }
    }

    void lockQueryId(Exchange exchange, Credentials account) throws ClickHouseException {
        String id = exchange.parameters.get("query_id").orElse("");
        if (!id.isEmpty() && !lock(exchange, List.of(account, "query", id))) {
            throw ErrorCode.QUERY_WITH_SAME_ID_IS_ALREADY_RUNNING.because(
                    "a query with id = " + id + " is already running");
        }
    }

    private boolean lock(Exchange exchange, List<Object> name) {
        boolean free = locked.add(name);
        if (free) {
            exchange.<AutoCloseable>hold(() -> locked.remove(name));
        }
        return free;
    }
}
