package io.hapax.store.table;

import static java.util.stream.Collectors.joining;

import io.hapax.clickhouse.Request;
import io.hapax.parts.PartFilter;
import io.hapax.rows.Keys;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.server.TableInfo;
import io.hapax.types.Column;
import java.io.IOException;
import java.util.List;
import java.util.Map;

/**
 * The statements that run a view's query over rows that its table already holds.
 *
 * @param columns those of the target that the view fills. A view fills them by name, and INSERT ... SELECT by position.
 */
record ViewBackfill(KeyQueries queries, ViewEdge edge, List<Column> columns, boolean feedsOthers) {
    /** @throws RefusedException if the view does not read the table directly */
    static ViewBackfill of(ServerConnection server, Inspection table, TableName view) throws IOException {
        ViewEdge edge = table.edges().stream()
                .filter(any -> any.view().name().equals(view) && any.above().isEmpty())
                .findFirst()
                .orElseThrow(() -> ViewStore.cannot(
                        "View " + view + " does not read " + table.table().name() + " directly"));
        List<String> selected = TableInfo.describe(
                        server.catalog(), "(" + edge.view().select() + ")")
                .stream()
                .map(described -> described.column().name())
                .toList();
        List<Column> columns = edge.target().columns(server.catalog()).stream()
                .filter(column -> column.insertedByDefault() && selected.contains(column.name()))
                .toList();
        boolean feedsOthers =
                table.edges().stream().anyMatch(other -> other.above().contains(view));
        return new ViewBackfill(
                new KeyQueries(server, table.table().name(), table.schema()), edge, columns, feedsOthers);
    }

    /** Fails wherever the insert would fail to compute a row, and leaves the target alone. */
    Request dryRun() {
        String casts = columns.stream()
                .map(column -> "CAST(ifNull(%s, defaultValueOfTypeName(%s)), %2$s)"
                        .formatted(Sql.identifier(column.name()), Sql.literal(column.type())))
                .collect(joining(", "));
        return queries.server()
                .read("SELECT %s FROM (%s) FORMAT Null"
                        .formatted(casts, edge.view().select()));
    }

    Request insert(Map<String, String> settings) {
        String names = Sql.identifiers(columns.stream().map(Column::name).toList());
        String sql = "INSERT INTO %s (%s) SELECT %2$s FROM (%s)"
                .formatted(edge.target().name().quoted(), names, edge.view().select());
        return queries.server().read(sql).with(settings).with(queries.server().withoutDeduplication());
    }

    /** Makes the statement see only those rows of the table, as a view sees only the inserted ones. */
    Request over(Request request, String condition) {
        String filter = "{" + Sql.literal(queries.table().toString()) + ":" + Sql.literal(condition) + "}";
        return request.with("additional_table_filters", filter).timeout(ViewStore.TIMEOUT);
    }

    Request overKeys(Request request, Keys keys, PartFilter parts) {
        return queries.with(keys, over(request, queries.having(parts)));
    }
}
