package io.hapax.store;

import io.hapax.guard.Owner;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.util.Map;
import java.util.stream.Collectors;

/** The rows of {@code hapax.surveys} for one layout. */
record Surveys(Backend home, Layout layout) {
    static final TableName TABLE = new TableName("hapax", "surveys");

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

    void record(int shard, Owner owner, int count, boolean strays) throws IOException {
        home.execute(home.write("INSERT INTO hapax.surveys (layout, shard, version, strays) VALUES ('%s', %d, %d, %b)"
                .formatted(layout.id(), shard + 1, (owner.epoch() << Integer.SIZE) + count, strays)));
    }
}
