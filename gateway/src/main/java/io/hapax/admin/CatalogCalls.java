package io.hapax.admin;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonProperty;
import io.hapax.doctor.Doctor;
import io.hapax.sql.TableName;
import io.hapax.store.server.ServerConnection;
import io.hapax.tables.Tables;
import io.hapax.types.ColumnType;
import io.vertx.core.json.JsonArray;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** What someone needs before guarding a table: the server's tables, their columns, and the doctor's findings. */
record CatalogCalls(Tables tables) {
    private static final String TABLES = """
            SELECT database, name, engine, toString(total_rows) FROM system.tables
            WHERE (engine LIKE '%MergeTree' OR engine = 'Distributed') AND database NOT IN ('system', 'hapax')
            AND NOT is_temporary AND NOT startsWith(name, '.inner')
            ORDER BY database, name""";

    @JsonInclude(JsonInclude.Include.NON_NULL)
    record CatalogTable(
            String table,
            String path,
            String engine,
            @Nullable Long rows) {
        static CatalogTable of(JsonArray row) {
            var name = new TableName(row.getString(0), row.getString(1));
            String rows = row.getString(3);
            return new CatalogTable(
                    name.toString(), AdminApi.pathOf(name), row.getString(2), rows == null ? null : Long.valueOf(rows));
        }
    }

    /** @param keyProblem why it cannot be part of a key */
    @JsonInclude(JsonInclude.Include.NON_EMPTY)
    record CatalogColumn(
            String name,
            String type,
            @JsonProperty("default") String expression,
            @Nullable String keyProblem) {
        static CatalogColumn of(JsonArray row) {
            String type = row.getString(1);
            String kind = row.getString(2);
            String problem = kind.equals("ALIAS") || kind.equals("EPHEMERAL")
                    ? "An " + kind + " column is not stored"
                    : ColumnType.parse(type).keyProblem().orElse(null);
            return new CatalogColumn(row.getString(0), type, (kind + " " + row.getString(3)).strip(), problem);
        }
    }

    record DoctorRequest(@Nullable List<@Nullable String> key) {}

    void addTo(Routes routes) {
        routes.get("/admin/catalog", CatalogCalls::list);
        routes.get("/admin/tables/:table/columns", CatalogCalls::columns);
        routes.post("/admin/tables/:table/doctor", this::examine);
    }

    private static Response list(AdminCall call) throws IOException {
        return Response.ok(Map.of(
                "tables", call.caller().rows(TABLES).map(CatalogTable::of).toList()));
    }

    /** ClickHouse lists only the columns that the account may know of. */
    private static Response columns(AdminCall call) throws IOException {
        call.caller().require("SHOW TABLES", call.table());
        List<CatalogColumn> columns = call.caller()
                .rows("SELECT name, type, default_kind, default_expression FROM system.columns WHERE "
                        + ServerConnection.about(call.table()) + " ORDER BY position")
                .map(CatalogColumn::of)
                .toList();
        if (columns.isEmpty()) {
            throw new AdminException(
                    404, "Table " + call.table() + " does not exist, or the account sees none of its columns");
        }
        return Response.ok(Map.of("columns", columns));
    }

    /** The findings describe the gateway's own account, so they are for those who could guard the table. */
    private Response examine(AdminCall call) throws IOException {
        call.caller().require("ALTER TABLE", call.table());
        call.refusePrimaryKeyTable();
        List<String> key = TableCalls.checkKey(
                call.body(DoctorRequest.class, TableCalls.EXAMPLE).key());
        ServerConnection server = tables.connected();
        return Response.ok(Doctor.examineTable(
                server.http(),
                server.catalog(),
                server.replicaSet().isReplicated(),
                new Doctor.Candidate(call.table(), key)));
    }
}
