package io.hapax.store.table;

import io.hapax.api.RefusedException;
import io.hapax.api.StoppedException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Reply;
import io.hapax.clickhouse.Request;
import io.hapax.parts.PartFilter;
import io.hapax.parts.PartList;
import io.hapax.protocol.TableBackend;
import io.hapax.protocol.TableBackend.Origin;
import io.hapax.rows.Batch;
import io.hapax.rows.Keys;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.store.server.BinaryRows;
import io.hapax.store.server.ServerConnection;
import io.hapax.types.ColumnType;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashSet;
import java.util.List;

/**
 * The queries for a table's keys. A key that they miss could be stored twice, so each is followed by a check that the
 * service account sees every row.
 */
record KeyQueries(ServerConnection server, TableName table, TableSchema schema) {
    /** A query for a few keys is silent while it scans. */
    private static final Duration TIMEOUT = Duration.ofMinutes(5);

    /** A part can seem hidden once or twice because it was being merged or inserted just then. */
    private static final int VISIBILITY_CHECKS = 3;

    @SuppressWarnings("EnumOrdinal") // The query computes them.
    void read(PartList snapshot, PartFilter parts, TableBackend.KeySink sink) throws IOException {
        Origin[] byOrdinal = Origin.values();
        String sql = "SELECT %s, %s FROM %s WHERE %s"
                .formatted(PartSql.origin(snapshot), key(), table.quoted(), PartSql.selecting(parts));
        read(server.read(sql + " FORMAT RowBinary"), (keys, numbers) -> {
            var origins = new Origin[keys.count()];
            Arrays.setAll(origins, row -> byOrdinal[(int) numbers[row]]);
            sink.accept(keys, origins);
            return true;
        });
        requireAllVisible(parts);
    }

    Keys find(Keys keys, PartFilter parts, boolean afterMutations) throws IOException {
        String sql = "SELECT toUInt64(0), %s FROM %s WHERE %s FORMAT RowBinary"
                .formatted(key(), table.quoted(), having(parts));
        Keys found = collect(with(keys, server.read(sql)).with("apply_mutations_on_fly", afterMutations ? "1" : "0"));
        if (found.count() < keys.count()) {
            requireAllVisible(parts);
        }
        return found;
    }

    /** Selects the rows that have one of the keys given to {@link #with}. */
    String having(PartFilter parts) {
        return "%s AND (%s) IN %s".formatted(PartSql.selecting(parts), key(), Request.KEYS);
    }

    Request with(Keys keys, Request request) {
        boolean nullable = schema.keyStructure().contains("Nullable(");
        return request.with("transform_null_in", nullable ? "1" : "0")
                .withKeys(schema.keyStructure(), keys.bytes(), keys.start(keys.count()));
    }

    /** Has ClickHouse parse the rows and compute their defaults, and returns the keys of those that meet the condition. */
    Keys keysWhere(String condition, Batch batch, BitSet rows) throws IOException {
        try (var staging = new StagingTable(server, schema.columns(), column -> true)) {
            try {
                staging.insert(batch.format(), out -> batch.write(rows, out));
            } catch (ClickHouseException malformed) {
                throw RefusedException.of(malformed);
            }
            String sql = "SELECT toUInt64(0), %s FROM %s WHERE %s FORMAT RowBinary"
                    .formatted(key(), StagingTable.NAME, condition);
            return collect(staging.inSession(server.read(sql)));
        }
    }

    private String key() {
        return Sql.identifiers(schema.key());
    }

    private Keys collect(Request request) throws IOException {
        var pieces = new ArrayList<Keys>();
        read(request, (keys, numbers) -> pieces.add(keys));
        return Keys.concat(pieces);
    }

    private void read(Request request, BinaryRows.Sink sink) throws IOException {
        List<ColumnType> types = schema.keyColumns().stream()
                .map(column -> ColumnType.parse(column.type()))
                .toList();
        try (Reply reply = server.http().send(request.timeout(TIMEOUT))) {
            BinaryRows.ofColumns(types).read(reply.body(), sink);
        }
    }

    /** A part never changes, so it must show just the rows that {@code system.parts} lists, whatever TTL or DELETE is due. */
    private void requireAllVisible(PartFilter parts) throws IOException {
        String sql = """
                SELECT listed.1 FROM (SELECT arrayJoin((
                    SELECT groupArray((name, rows)) FROM system.parts
                    WHERE %s AND active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') AND %s)) AS listed)
                WHERE (listed.1, listed.2) NOT IN (SELECT toString(_part), count() FROM %s WHERE %s GROUP BY _part)
                FORMAT TSVRaw""".formatted(
                        ServerConnection.about(table),
                        PartSql.selectingListed(parts),
                        table.quoted(),
                        PartSql.selecting(parts));
        Request request = server.read(sql).with("apply_deleted_mask", "0").timeout(TIMEOUT);
        var hidden = new HashSet<>(server.http().text(request).lines().toList());
        for (int check = 1; check < VISIBILITY_CHECKS && !hidden.isEmpty(); check++) {
            hidden.retainAll(server.http().text(request).lines().toList());
        }
        if (!hidden.isEmpty()) {
            throw new StoppedException(
                    ("A row policy or a filter hides rows of %s from the service account, so their keys"
                                    + " could be stored twice. Let it see all: CREATE ROW POLICY hapax ON %s USING 1 TO %s")
                            .formatted(
                                    table,
                                    table.quoted(),
                                    Sql.identifier(server.http().account().user())));
        }
    }
}
