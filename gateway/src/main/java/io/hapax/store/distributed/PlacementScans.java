package io.hapax.store.distributed;

import io.hapax.protocol.WriterEpoch;
import io.hapax.sql.TableName;
import io.hapax.store.server.ServerConnection;
import java.io.IOException;
import java.util.Map;
import java.util.stream.Collectors;

/**
 * The results of scanning one topology's shards for misplaced keys, as stored in {@code hapax.surveys}.
 *
 * @param onMisplacedKeys tells all gateways to reread the results
 */
public record PlacementScans(ServerConnection home, ShardTopology topology, Runnable onMisplacedKeys) {
    /** The version of a result that no later scan replaces. */
    static final long PERMANENT = Long.MAX_VALUE;

    public static final TableName TABLE = new TableName("hapax", "surveys");

    /** For each scanned shard, whether it may hold misplaced keys. */
    Map<Integer, Boolean> read() throws IOException {
        home.synchronizeState(TABLE.table());
        return home
                .catalog()
                .query(
                        "SELECT shard, strays FROM hapax.surveys FINAL WHERE layout = '" + topology.id() + "'",
                        row -> Map.entry(row.getInt(1) - 1, row.getBoolean(2)))
                .stream()
                .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
    }

    /** A later epoch's results replace an earlier one's, even if those arrive late. */
    static long version(WriterEpoch epoch, int count) {
        return (epoch.number() << Integer.SIZE) + count;
    }

    void record(int shard, long version, boolean misplaced) throws IOException {
        home.writeState(
                TABLE.table(),
                home.write("INSERT INTO hapax.surveys (layout, shard, version, strays) VALUES ('%s', %d, %d, %b)"
                        .formatted(topology.id(), shard + 1, version, misplaced)));
        if (misplaced) {
            onMisplacedKeys.run();
        }
    }
}
