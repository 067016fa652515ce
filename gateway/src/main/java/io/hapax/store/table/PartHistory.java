package io.hapax.store.table;

import io.hapax.parts.InactiveParts;
import io.hapax.parts.Part;
import io.hapax.sql.TableName;
import io.hapax.store.server.ServerConnection;
import io.vertx.core.json.JsonArray;
import java.io.IOException;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Lists a table's inactive parts. While they are asked for after every snapshot, the snapshot's statement brings them
 * along, which saves a round trip. For the thread that takes the snapshots.
 */
final class PartHistory {
    /** Starts its line in an answer. */
    static final String MARK = "#";

    private static final int CALLS_TO_PREFETCH = 2;

    private final ServerConnection server;
    private final TableName table;

    /** How many snapshots in a row were followed by a call, and whether the last one was. */
    private int streak;

    private boolean called;
    private long snapshotTime;
    private long prefetchedSince;
    private @Nullable InactiveParts prefetched;

    PartHistory(ServerConnection server, TableName table) {
        this.server = server;
        this.table = table;
    }

    /** What to put before the next snapshot's statement. */
    String prefetch(boolean expires) {
        streak = called ? streak + 1 : 0;
        called = false;
        prefetched = null;
        prefetchedSince = snapshotTime - 1;
        return streak < CALLS_TO_PREFETCH ? "" : sql(prefetchedSince, false, expires) + " UNION ALL ";
    }

    /** The list must not be older than the snapshot. With the same active parts, it is as good as taken with it. */
    void tookSnapshot(SnapshotQuery snapshot, String answer) {
        snapshotTime = snapshot.clock().time();
        Set<Object> names = snapshot.parts().stream().map(Part::name).collect(Collectors.toSet());
        prefetched = rowIn(answer)
                .filter(row ->
                        row.getJsonArray(2).stream().collect(Collectors.toSet()).equals(names))
                .map(PartHistory::parts)
                .orElse(null);
    }

    InactiveParts since(long time, boolean withHashes, boolean expires) throws IOException {
        boolean ready = !called && !withHashes && time >= prefetchedSince;
        called = true;
        if (ready && prefetched != null) {
            return prefetched;
        }
        String answer = server.http()
                .text(server.read(sql(time, withHashes, expires) + " FORMAT TSVRaw")
                        .with("max_threads", "1"));
        // A profile may have an aggregate over no rows return none.
        return rowIn(answer).map(PartHistory::parts).orElse(InactiveParts.NONE);
    }

    /** A part that is dropped is marked for removal at once, with a time of 0. Its empty successor says enough. */
    private String sql(long time, boolean withHashes, boolean expires) {
        return """
                SELECT '%s' || toJSONString((groupArrayIf(%s, NOT active AND remove_time >= %d), count(), groupArrayIf(name, active)))
                FROM system.parts WHERE %s""".formatted(
                MARK, SnapshotQuery.partColumns(withHashes, expires), Math.max(1, time), ServerConnection.about(table));
    }

    private static Optional<JsonArray> rowIn(String answer) {
        return answer.lines()
                .filter(line -> line.startsWith(MARK))
                .map(line -> new JsonArray(line.substring(MARK.length())))
                .findAny();
    }

    private static InactiveParts parts(JsonArray row) {
        return new InactiveParts(
                SnapshotQuery.rowsIn(row.getJsonArray(0)).stream()
                        .map(SnapshotQuery::part)
                        .toList(),
                SnapshotQuery.number(row, 1) - row.getJsonArray(2).size());
    }
}
