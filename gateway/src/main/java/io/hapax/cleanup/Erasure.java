package io.hapax.cleanup;

import static java.util.stream.Collectors.joining;

import io.hapax.api.DedupTable;
import io.hapax.api.UnavailableException;
import io.hapax.audit.AuditTable;
import io.hapax.clickhouse.Request;
import io.hapax.rows.Keys;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.store.server.ReplicaSet;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.server.TableInfo;
import io.hapax.store.state.ErasedKeys;
import io.hapax.store.table.Inspection;
import io.hapax.store.table.MutationEffects;
import io.hapax.tables.Tables;
import io.hapax.types.Column;
import io.hapax.types.ColumnType;
import io.hapax.types.TableSchema;
import io.hapax.upsert.PrimaryKeyTable;
import java.io.IOException;
import java.net.URI;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Function;
import java.util.stream.IntStream;

/**
 * Physically deletes the rows of some keys from every table in which Hapax has put them. The guard first learns to drop
 * the keys, so no row can come back behind the deletion. Every step is safe to repeat. For one thread.
 */
public final class Erasure {
    private final Tables tables;
    private final TableName table;
    private final TableSchema schema;
    private final Keys keys;
    private final Tables.Location location;
    private final Map<String, Long> erased = new LinkedHashMap<>();
    private final List<String> remains = new ArrayList<>();

    /**
     * What was erased.
     *
     * @param erased the number of rows, by table
     * @param remains what may still tell of the keys, a sentence each
     */
    public record Result(int keys, Map<String, Long> erased, List<String> remains) {}

    /**
     * A table of rejected Kafka records.
     *
     * @param keyPaths for each source, where a record's JSON value has each of the key's columns
     */
    public record DeadLetters(TableName table, Set<List<List<String>>> keyPaths) {}

    public Erasure(Tables tables, TableName table, TableSchema schema, Keys keys) throws UnavailableException {
        this.tables = tables;
        this.table = table;
        this.schema = schema;
        this.keys = keys;
        location = tables.locate(table);
    }

    public Result run(DeadLetters deadLetters) throws IOException {
        Optional<PrimaryKeyTable> primaryKey = tables.primaryKeyTables().find(table);
        if (primaryKey.isPresent()) {
            erased.put(table.toString(), primaryKey.get().erase(keys));
            remains.add(
                    "The keys stay in the table's storage, its changelog and hapax.dictionary, with their event ids and"
                            + " auto-increment ids. Later writes of them are dropped until a TRUNCATE or the drop of their partition.");
        } else {
            eraseFromGuardedTable();
            eraseFromAudit();
            remains.add(
                    "The keys stay in the hapax database and the gateways' files, so that a replay is dropped, and in"
                            + " ClickHouse's system.mutations and query log.");
        }
        eraseDeadLetters(deadLetters);
        remains.add("ClickHouse deletes the files of the replaced parts after old_parts_lifetime, 8 minutes by default."
                + " Detached parts, backups and Kafka's topics are not touched.");
        return new Result(keys.count(), erased, remains);
    }

    private void eraseFromGuardedTable() throws IOException {
        new ErasedKeys(location.home(), table).add(keys, schema);
        tables.find(table)
                .orElseThrow(() -> new UnavailableException("The table was released"))
                .markErased(keys, schema);
        List<String> conditions = conditions(select("%s, hex(%s)".formatted(keyHash(), encodedKey())), lines -> {
            List<String[]> pairs =
                    lines.stream().map(line -> line.split("\t", 2)).toList();
            // The hash spares most rows the slower exact test.
            return "%s IN (%s) AND hex(%s) IN %s"
                    .formatted(
                            keyHash(), pairs.stream().map(pair -> pair[0]).collect(joining(", ")),
                            encodedKey(),
                                    Sql.literals(
                                            pairs.stream().map(pair -> pair[1]).toList()));
        });
        var views = new TreeSet<String>();
        for (ReplicaSet shard : location.shards()) {
            for (TableReplica replica : replicasOf(shard, location.local())) {
                delete(replica, table, conditions);
                TableReplica side = replica.beside(SideTable.nameFor(location.local()));
                if (SideTable.exists(side)) {
                    deleteFromSideTable(side, conditions);
                }
            }
            ServerConnection server = shard.connect();
            Inspection.of(server.catalog(), location.local(), schema.key())
                    .edges()
                    .forEach(edge -> views.add(edge.view().name().toString()));
        }
        if (!views.isEmpty()) {
            remains.add("These materialized views keep what they made of the rows: " + String.join(", ", views) + ".");
        }
    }

    private void deleteFromSideTable(TableReplica side, List<String> conditions) throws IOException {
        if (side.storedColumns().stream().map(Column::name).toList().containsAll(schema.key())) {
            delete(side, side.table(), conditions);
        } else {
            remains.add("Table " + side.table()
                    + " is older than one of the key's columns, so none of its rows was matched.");
        }
    }

    /** The audit has keys as JSON, whose spelling depends on ClickHouse's release. So its rows are also matched by value. */
    private void eraseFromAudit() throws IOException {
        List<List<String>> paths = schema.key().stream().map(List::of).toList();
        for (TableReplica audit : replicasOf(location.home().replicaSet(), AuditTable.beside(table))) {
            if (audit.comment().filter(AuditTable.COMMENT::equals).isPresent()) {
                String sql =
                        "SELECT DISTINCT hex(key) FROM %s WHERE %s OR key IN (SELECT formatRowNoNewline('JSONEachRow', %s) FROM %s)"
                                .formatted(
                                        audit.table().quoted(),
                                        hasKeyInJson("row", paths),
                                        Sql.identifiers(schema.key()),
                                        Request.KEYS);
                List<String> found = audit.run(withKeys(audit.server().read(sql + " FORMAT TSVRaw")))
                        .lines()
                        .toList();
                delete(audit, audit.table(), conditions(found, texts -> "hex(key) IN " + Sql.literals(texts)));
            }
        }
    }

    /** Dead letters have a guard of their own. Erasing through it keeps a rewind from writing them again. */
    private void eraseDeadLetters(DeadLetters letters) throws IOException {
        Optional<DedupTable> guard = tables.find(letters.table);
        if (guard.isEmpty()) {
            return;
        }
        TableSchema letterSchema = guard.get().keySchema();
        String matched = letters.keyPaths.stream()
                .map(paths -> hasKeyInJson("value", paths))
                .collect(joining(" OR "));
        String readable = letters.keyPaths.stream()
                .map(paths -> isKeyInJson("value", paths))
                .collect(joining(" OR "));
        var found = new ArrayList<Keys>();
        long unmatched = 0;
        for (TableReplica replica : replicasOf(location.home().replicaSet(), letters.table)) {
            if (replica.info().isPresent()) {
                String sql = "SELECT formatRow('RowBinary', %s) FROM %s WHERE %s"
                        .formatted(Sql.identifiers(letterSchema.key()), letters.table.quoted(), matched);
                found.add(replica.keys(sql, this::withKeys));
                String count = "SELECT count() FROM %s WHERE notEmpty(value) AND NOT (%s)"
                        .formatted(letters.table.quoted(), readable);
                unmatched =
                        Math.max(unmatched, Long.parseLong(replica.select(count).get(0)));
            }
        }
        var nested = new Erasure(tables, letters.table, letterSchema, Keys.concat(found));
        if (nested.keys.count() > 0) {
            nested.eraseFromGuardedTable();
        }
        erased.put(letters.table.toString(), nested.erased.getOrDefault(letters.table.toString(), 0L));
        if (unmatched > 0) {
            remains.add("%d dead letters in %s are not JSON with a readable key, and were not matched."
                    .formatted(unmatched, letters.table));
        }
    }

    /**
     * Deletes the rows, and counts them under that name. A replicated table is mutated even if this replica has none of
     * them, since an earlier call may have ended before the other replicas did.
     */
    private void delete(TableReplica replica, TableName name, List<String> conditions) throws IOException {
        erased.putIfAbsent(name.toString(), 0L);
        Optional<TableInfo> info = replica.info();
        if (info.isEmpty()) {
            return;
        }
        for (String condition : conditions) {
            String count = "SELECT count() FROM " + replica.table().quoted() + " WHERE " + condition;
            long rows = Long.parseLong(replica.select(count).get(0));
            if (rows > 0 || info.get().isReplicated()) {
                replica.alter("DELETE WHERE " + MutationEffects.KEEPS_KEYS + " AND " + condition);
            }
            erased.merge(name.toString(), rows, Long::sum);
            purgeHiddenRows(replica, condition);
        }
    }

    /** A mutation does not see the rows that a lightweight DELETE has only hidden, with a mask or with a patch. */
    private static void purgeHiddenRows(TableReplica replica, String condition) throws IOException {
        String hidden = "SELECT DISTINCT _partition_id FROM %s WHERE %s SETTINGS apply_deleted_mask = 0"
                .formatted(replica.table().quoted(), condition);
        var commands = new ArrayDeque<>(List.of("APPLY DELETED MASK", "APPLY PATCHES", "APPLY DELETED MASK"));
        for (List<String> partitions = replica.select(hidden);
                !partitions.isEmpty();
                partitions = replica.select(hidden)) {
            if (commands.isEmpty()) {
                throw new UnavailableException("Table " + replica.table()
                        + " still has rows of the keys. Does something insert them directly?");
            }
            String command = commands.remove();
            replica.alter(partitions.stream()
                    .map(id -> command + " IN PARTITION ID " + Sql.literal(id))
                    .collect(joining(", ")));
        }
    }

    /** All of them, since each may have its own audit and side table. */
    private List<TableReplica> replicasOf(ReplicaSet servers, TableName name) throws IOException {
        var replicas = new ArrayList<TableReplica>();
        for (URI url : servers.replicas) {
            ServerConnection server = servers.shared.at(url);
            servers.prepare(server);
            replicas.add(TableReplica.of(server, name, table));
        }
        return replicas;
    }

    /** Splits the values over as many conditions as the size of a mutation requires. */
    private static List<String> conditions(List<String> values, Function<List<String>, String> conditionOf) {
        var conditions = new ArrayList<String>();
        int from = 0;
        int chars = 0;
        for (int i = 0; i < values.size(); i++) {
            chars += values.get(i).length() + "'', , ".length();
            if (chars > TableReplica.MAX_CONDITION_CHARS || i == values.size() - 1) {
                conditions.add(conditionOf.apply(values.subList(from, i + 1)));
                from = i + 1;
                chars = 0;
            }
        }
        return conditions;
    }

    private List<String> select(String expressions) throws IOException {
        ServerConnection home = location.home();
        String sql = "SELECT DISTINCT " + expressions + " FROM " + Request.KEYS + " FORMAT TSVRaw";
        return home.http().text(withKeys(home.read(sql))).lines().toList();
    }

    private Request withKeys(Request request) {
        return request.withKeys(schema.keyStructure(), keys.bytes(), keys.start(keys.count()));
    }

    private String keyHash() {
        return DuplicateQuery.hashOf(keyValues());
    }

    private String encodedKey() {
        return "formatRow('RowBinary', " + String.join(", ", keyValues()) + ")";
    }

    /** A side table may have an older type of a column. */
    private List<String> keyValues() {
        return schema.keyColumns().stream()
                .map(column -> cast(Sql.identifier(column.name()), column))
                .toList();
    }

    private static String cast(String value, Column column) {
        return "CAST(" + value + ", "
                + Sql.literal(ColumnType.parse(column.type()).withoutLowCardinality()) + ")";
    }

    private String hasKeyInJson(String json, List<List<String>> paths) {
        List<Column> columns = schema.keyColumns();
        String values = IntStream.range(0, columns.size())
                .mapToObj(
                        i -> cast("assumeNotNull(" + extract(json, paths.get(i), columns.get(i)) + ")", columns.get(i)))
                .collect(joining(", "));
        return "(%s AND formatRow('RowBinary', %s) IN (SELECT %s FROM %s))"
                .formatted(isKeyInJson(json, paths), values, encodedKey(), Request.KEYS);
    }

    private String isKeyInJson(String json, List<List<String>> paths) {
        List<Column> columns = schema.keyColumns();
        return IntStream.range(0, columns.size())
                .mapToObj(i -> "isNotNull(" + extract(json, paths.get(i), columns.get(i)) + ")")
                .collect(joining(" AND ", "(", ")"));
    }

    /** NULL if the value is missing, or does not fit the column. */
    private static String extract(String json, List<String> path, Column column) {
        String type = "Nullable(" + ColumnType.parse(column.type()).plain() + ")";
        return "JSONExtract(%s, %s, %s)"
                .formatted(json, path.stream().map(Sql::literal).collect(joining(", ")), Sql.literal(type));
    }
}
