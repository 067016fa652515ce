package io.hapax.store.distributed;

import io.hapax.protocol.WriterEpoch;
import io.hapax.sql.TableName;
import io.hapax.store.server.ServerConnection;
import java.io.IOException;
import java.util.Map;
import java.util.stream.Collectors;

/**
 * The rows of {@code hapax.surveys} for one layout.
 *
 * @param onStrays tells all gateways to read them again
 */
public record PlacementScans(ServerConnection home, ShardTopology layout, Runnable onStrays) {
    /** The version of a finding that nothing overturns. */
    static final long FOR_GOOD = Long.MAX_VALUE;

    public static final TableName TABLE = new TableName("hapax", "surveys");

    /** Whether each shard that has been surveyed may hold strays. */
    Map<Integer, Boolean> read() throws IOException {
        home.synchronizeState(TABLE.table());
        return home
                .catalog()
                .query(
                        "SELECT shard, strays FROM hapax.surveys FINAL WHERE layout = '" + layout.id() + "'",
                        row -> Map.entry(row.getInt(1) - 1, row.getBoolean(2)))
                .stream()
                .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
    }

    /** A later owner's findings outrank an earlier one's, which may land late. */
    static long version(WriterEpoch owner, int count) {
        return (owner.epoch() << Integer.SIZE) + count;
    }

    void record(int shard, long version, boolean strays) throws IOException {
        home.execute(home.write("INSERT INTO hapax.surveys (layout, shard, version, strays) VALUES ('%s', %d, %d, %b)"
                .formatted(layout.id(), shard + 1, version, strays)));
        if (strays) {
            onStrays.run();
        }
    }
}
