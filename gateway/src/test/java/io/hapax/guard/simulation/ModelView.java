package io.hapax.guard.simulation;

import io.hapax.guard.Definition;
import io.hapax.sql.TableName;
import java.util.List;
import java.util.stream.Stream;

/** A materialized view that sums a value which no two rows share. */
final class ModelView {
    final Definition.View definition;
    final TokenLog tokens;
    long sum;

    ModelView(World world, String name) {
        definition = new Definition.View(new TableName("db", name), name);
        tokens = new TokenLog(world);
    }

    static long sumOf(Stream<Row> rows) {
        return rows.mapToLong(row -> new Dice(row.id()).anyLong()).sum();
    }

    void take(String token, List<Row> rows) {
        if (tokens.admit(token, "all")) {
            sum += sumOf(rows.stream());
        }
    }
}
