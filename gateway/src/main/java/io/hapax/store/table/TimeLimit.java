package io.hapax.store.table;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Request;
import io.hapax.concurrent.Scheduler;
import io.hapax.protocol.Backoff;
import io.hapax.protocol.Session;
import io.hapax.sql.Sql;
import io.hapax.store.server.ServerConnection;
import java.io.IOException;
import java.io.OutputStream;
import java.time.Duration;
import java.util.Optional;

/**
 * Gives a quorum insert an expiry, which holds even if its replica is stopped and wakes much later.
 *
 * <p>ClickHouse checks {@code max_execution_time} after it has noted the replica's session with Keeper, and commits a quorum
 * insert only in that session. So once the limit has passed, the end of the session is the end of the insert. But the limit
 * starts with the query, and a request may lie in a stopped replica's socket before that. So all but the first byte of the
 * rows is held back until {@code system.processes} shows the query. For one insert, on its sender's thread.
 */
final class TimeLimit {
    private static final Duration START_TIMEOUT = Duration.ofSeconds(2);

    private final ServerConnection server;
    private final Duration limit;
    private final String queryId;
    private boolean released;
    private boolean started;

    TimeLimit(ServerConnection server, Duration limit, Session session) {
        this.server = server;
        this.limit = limit;
        this.queryId = ServerConnection.newQueryId(session);
    }

    /** Whether the insert can store nothing, because its rows were never sent. */
    boolean heldRowsBack() {
        return !released;
    }

    /** As {@link io.hapax.protocol.Outcome.InDoubt#expiry}. It is empty if the query was not seen to start. */
    Optional<Duration> expiry() {
        return Optional.of(limit.plusSeconds(1)).filter(any -> started);
    }

    Request apply(Request insert, Request.Body rows) {
        return insert.startingAfter(1)
                .with("max_execution_time", String.valueOf(limit.toSeconds()))
                .with("query_id", queryId)
                .body(upload -> rows.writeTo(holdingBack(upload)));
    }

    private OutputStream holdingBack(OutputStream upload) {
        return new OutputStream() {
            @Override
            public void write(int value) throws IOException {
                upload.write(value);
                if (!released) {
                    upload.flush();
                    awaitStart();
                    released = true;
                }
            }

            @Override
            public void write(byte[] bytes, int offset, int length) throws IOException {
                int first = released ? 0 : Math.min(1, length);
                if (first > 0) {
                    write(bytes[offset]);
                }
                upload.write(bytes, offset + first, length - first);
            }
        };
    }

    /** A query that was refused never shows, nor does one behind a proxy that waits for the whole request. */
    private void awaitStart() throws IOException {
        Request shown = server.read("SELECT 1 FROM system.processes WHERE query_id = " + Sql.literal(queryId));
        Scheduler clock = server.replicaSet().scheduler;
        var backoff = new Backoff(Duration.ofMillis(1), Duration.ofMillis(200));
        try {
            for (long began = clock.nanos(); !clock.hasPassed(START_TIMEOUT, began); clock.sleep(backoff.next())) {
                started = !server.http().text(shown).isEmpty();
                if (started) {
                    return;
                }
            }
        } catch (ClickHouseException cannotLook) {
            // The insert goes ahead without an expiry.
        }
    }
}
