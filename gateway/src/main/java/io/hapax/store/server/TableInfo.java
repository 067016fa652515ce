package io.hapax.store.server;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.mapping;
import static java.util.stream.Collectors.toList;

import io.hapax.sql.Definitions;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.types.Column;
import java.io.IOException;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.ZoneId;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/**
 * A table or view as {@code system.tables} describes it.
 *
 * @param digest changes whenever the definition or the dependents do
 * @param select a view's query
 * @param target where a materialized view writes
 * @param dependents the views that its inserts feed
 */
public record TableInfo(
        TableName name,
        String uuid,
        String digest,
        String engine,
        String engineClause,
        String partitionKey,
        String sortingKey,
        String select,
        TableName target,
        List<TableName> dependents,
        ZoneId serverZone) {

    public static final String DIGEST =
            "toString(cityHash64(uuid, create_table_query, dependencies_database, dependencies_table, serverTimezone()))";

    /** A column, and whether a TTL of its own blanks it. */
    public record Described(Column column, boolean expires) {}

    public static Optional<TableInfo> read(Catalog catalog, TableName name) throws IOException {
        String sql = """
                SELECT toString(uuid), %s, engine, engine_full, partition_key, sorting_key, as_select, create_table_query,
                    dependencies_database, dependencies_table, serverTimezone()
                FROM system.tables WHERE %s""".formatted(DIGEST, named(name));
        return catalog
                .query(
                        sql,
                        row -> new TableInfo(
                                name,
                                row.getString(1),
                                row.getString(2),
                                row.getString(3),
                                row.getString(4),
                                row.getString(5),
                                row.getString(6),
                                row.getString(7),
                                targetOf(name, row.getString(1), row.getString(8)),
                                dependents(row),
                                ZoneId.of(row.getString(11), ZoneId.SHORT_IDS)))
                .stream()
                .findFirst();
    }

    /** Where a materialized view writes, from its definition: the table after {@code TO}, or else its inner one. */
    public static TableName targetOf(TableName view, String uuid, String definition) {
        if (!definition.startsWith("CREATE MATERIALIZED")) {
            return view;
        }
        boolean atomic = !uuid.equals(new UUID(0, 0).toString());
        return Definitions.viewTarget(definition)
                .orElse(new TableName(view.database(), atomic ? ".inner_id." + uuid : ".inner." + view.table()));
    }

    /** How many materialized views write into the table. */
    public static long viewsInto(Catalog catalog, TableName target) throws IOException {
        String sql = "SELECT database, name, toString(uuid), create_table_query FROM system.tables"
                + " WHERE engine = 'MaterializedView'";
        return catalog
                .query(
                        sql,
                        row -> targetOf(
                                new TableName(row.getString(1), row.getString(2)), row.getString(3), row.getString(4)))
                .stream()
                .filter(target::equals)
                .count();
    }

    public static String named(TableName name) {
        return "database = " + Sql.literal(name.database()) + " AND name = " + Sql.literal(name.table());
    }

    /** A condition for a few tables, which ClickHouse analyses faster than one for each. */
    public static String namedAny(List<TableName> names) {
        return names.stream()
                .collect(groupingBy(TableName::database, mapping(TableName::table, toList())))
                .entrySet()
                .stream()
                .map(some ->
                        "database = " + Sql.literal(some.getKey()) + " AND name IN " + Sql.literals(some.getValue()))
                .collect(joining(" OR "));
    }

    private static List<TableName> dependents(ResultSet row) throws SQLException {
        Object[] databases = (Object[]) row.getArray(9).getArray();
        Object[] tables = (Object[]) row.getArray(10).getArray();
        return IntStream.range(0, tables.length)
                .mapToObj(i -> new TableName((String) databases[i], (String) tables[i]))
                .toList();
    }

    /** The columns of a table, or of a query in parentheses. */
    public static List<Described> describe(Catalog catalog, String source) throws IOException {
        return catalog.query("DESCRIBE TABLE " + source + " SETTINGS print_pretty_type_names = 0", row -> {
            var column = Column.described(
                    row.getString("name"),
                    row.getString("type"),
                    row.getString("default_type"),
                    row.getString("default_expression"));
            return new Described(column, !row.getString("ttl_expression").isEmpty());
        });
    }

    public List<Column> columns(Catalog catalog) throws IOException {
        return describe(catalog, name.quoted()).stream().map(Described::column).toList();
    }

    /** A numeric table setting; 0 unless the table sets it. */
    public long setting(String setting) {
        return Pattern.compile("\\b" + setting + " = '?(\\d{1,18}|true)")
                .matcher(engineClause)
                .results()
                .map(match -> match.group(1).equals("true") ? 1 : Long.parseLong(match.group(1)))
                .reduce((earlier, later) -> later)
                .orElse(0L);
    }

    public boolean isReplicated() {
        return engine.startsWith("Replicated");
    }

    public boolean isDistributed() {
        return engine.equals("Distributed");
    }

    /** Of the MergeTree family, and on this server alone. */
    public boolean isLocalMergeTree() {
        return engine.endsWith("MergeTree") && !isReplicated() && !engine.startsWith("Shared");
    }
}
