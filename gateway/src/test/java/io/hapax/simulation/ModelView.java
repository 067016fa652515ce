package io.hapax.simulation;

import io.hapax.parts.Definition;
import io.hapax.sql.TableName;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** A materialized view that sums a value which no two rows share. */
final class ModelView {
    final Definition.View definition;
    final TokenLog tokens;

    /** The rows that it has counted, as often as it has. */
    final List<Row> rows = new ArrayList<>();

    ModelView(World world, String name) {
        definition = new Definition.View(new TableName("db", name), name, List.of());
        tokens = new TokenLog(world);
    }

    static long sumOf(Stream<Row> rows) {
        return rows.mapToLong(row -> new Dice(row.id()).anyLong()).sum();
    }

    long sum() {
        return sumOf(rows.stream());
    }

    void take(String token, List<Row> more) {
        if (tokens.admit(token, "all")) {
            rows.addAll(more);
        }
    }

    void truncate() {
        rows.clear();
        tokens.clear();
    }
}
