package io.hapax.store.state;

import io.hapax.clickhouse.Request;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.store.server.ServerConnection;
import io.vertx.core.json.JsonArray;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Collectors;

/** {@code hapax.history}: what each gateway did for each table in each interval. */
public record HistoryTable(ServerConnection server) {
    public record Counts(long received, long duplicates, long failedInserts) {
        public static final Counts NONE = new Counts(0, 0, 0);

        public Counts plus(Counts other) {
            return new Counts(
                    received + other.received, duplicates + other.duplicates, failedInserts + other.failedInserts);
        }

        public Counts minus(Counts other) {
            return new Counts(
                    received - other.received, duplicates - other.duplicates, failedInserts - other.failedInserts);
        }
    }

    /** The counts of the interval that starts at that time. */
    public record Row(TableName table, Instant time, Counts counts) {}

    /** Selects the intervals that start at {@code from} or later, and before {@code to}. */
    public record Query(List<TableName> tables, Instant from, Instant to, Duration step) {}

    public void add(List<Row> rows) throws IOException {
        String lines = rows.stream()
                .map(row -> JsonArray.of(
                                row.table.database(),
                                row.table.table(),
                                row.time.getEpochSecond(),
                                row.counts.received,
                                row.counts.duplicates,
                                row.counts.failedInserts)
                        .encode())
                .collect(Collectors.joining("\n"));
        server.execute(
                server.write("INSERT INTO hapax.history (database, table, time, received, duplicates, failed_inserts)"
                        + " FORMAT JSONCompactEachRow\n" + lines));
    }

    /** The sums of each step that has any, by the step's start. */
    public Map<Instant, Counts> byStep(Query query) throws IOException {
        String step = "toString(intDiv(toUInt32(time) - %d, %d))"
                .formatted(query.from.getEpochSecond(), query.step.toSeconds());
        return sums(query, step, row -> query.from.plus(query.step.multipliedBy(Long.parseLong(row.getString(3)))));
    }

    public Map<TableName, Counts> byTable(Query query) throws IOException {
        return sums(query, "database, table", row -> new TableName(row.getString(3), row.getString(4)));
    }

    private <K> Map<K, Counts> sums(Query query, String groups, Function<JsonArray, K> groupOf) throws IOException {
        if (query.tables.isEmpty()) {
            return Map.of();
        }
        String names = query.tables.stream()
                .map(table -> "(" + Sql.literal(table.database()) + ", " + Sql.literal(table.table()) + ")")
                .collect(Collectors.joining(", "));
        String sql = """
                SELECT toString(sum(received)), toString(sum(duplicates)), toString(sum(failed_inserts)), %1$s FROM hapax.history
                WHERE time >= toDateTime(%2$d) AND time < toDateTime(%3$d) AND (database, table) IN [%4$s]
                GROUP BY %1$s FORMAT JSONCompactEachRow""".formatted(groups, query.from.getEpochSecond(), query.to.getEpochSecond(), names);
        Request request = server.read(sql)
                .with("max_query_size", String.valueOf(64 << 20))
                .with("max_threads", "2");
        return server.http()
                .text(request)
                .lines()
                .map(JsonArray::new)
                .collect(Collectors.toMap(
                        groupOf,
                        row -> new Counts(
                                Long.parseLong(row.getString(0)),
                                Long.parseLong(row.getString(1)),
                                Long.parseLong(row.getString(2)))));
    }
}
