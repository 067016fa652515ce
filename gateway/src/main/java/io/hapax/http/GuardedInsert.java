package io.hapax.http;

import io.hapax.api.DedupTable;
import io.hapax.api.InsertResult;
import io.hapax.audit.AuditTable;
import io.hapax.auth.Accounts;
import io.hapax.auth.Caller;
import io.hapax.auth.ClientContext;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.ingest.Ingest;
import io.hapax.ingest.Insert;
import io.hapax.ingest.InsertSettings;
import io.hapax.rows.InsertFormat;
import io.hapax.sql.Sql;
import io.hapax.sql.Statement;
import io.hapax.sql.TableName;
import io.hapax.types.Column;
import io.hapax.upsert.PrimaryKeyTable;
import io.vertx.core.MultiMap;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;

/**
 * One insert into a guarded table: checked under the client's account, stored by the guard, and answered as ClickHouse
 * would answer it.
 *
 * @param context the client's, under all the statement's settings
 * @param shardTable the table behind a Distributed one
 */
record GuardedInsert(
        Accounts accounts,
        Ingest ingest,
        ClientRequest request,
        Statement.Insert statement,
        ClientContext context,
        DedupTable guard,
        Optional<PrimaryKeyTable> primaryKey,
        Optional<TableName> shardTable) {
    private static final int MAX_WARNING_CHARS = 2000;
    private static final String TOKEN = "insert_deduplication_token";

    void run() throws IOException {
        long started = System.nanoTime();
        long arrival = guard.arrive();
        Caller caller = request.caller().with(statement.settings());
        MultiMap reusable =
                accounts.checkInsert(caller, context, guard.table().quoted() + columnList(), primaryKey.isPresent());
        if (shardTable.isPresent()) {
            accounts.checkShardInsert(caller, context, shardTable.get(), columnList());
        }
        var sender = ClientQueries.of(
                request, primaryKey.isPresent() ? caller.with(InsertSettings.REFUSING_NULLS) : caller, context);
        InsertSettings settings = ingest.settings(context.settings());
        var insert = new Insert(
                guard,
                arrival,
                columns(caller, arrival),
                guard.options().observes() ? settings.observing() : settings,
                sender);

        insert = primaryKey.isPresent() ? upsert(insert, primaryKey.get(), caller) : insert;
        boolean reports = RowReport.isAskedFor(request.caller().with(statement.allSettings()));
        if (reports && !settings.tolerance().isEmpty()) {
            throw ErrorCode.BAD_ARGUMENTS.because(
                    Caller.REPORT
                            + " cannot number the rows if malformed ones are skipped; set input_format_allow_errors_num and _ratio to 0");
        }
        var report = new RowReport(insert.sink(), reports);

        InsertResult result;
        try {
            result = store(new Insert(report, arrival, insert.columns(), insert.settings(), sender));
        } finally {
            if (caller.inSession() && request.exchange().parameters.isOn("close_session")) {
                caller.clickHouse().text(caller.request("SELECT 1").with("close_session", "1"));
            }
        }
        MultiMap headers =
                summary(visibleTo(caller, result), System.nanoTime() - started).addAll(reusable);
        if (result.removed() > 0) {
            request.exchange().fail(report.conflict(caller.clickHouse(), result), headers);
        } else if (reports) {
            request.exchange().stream(headers.set("Content-Type", "application/json"), report::writeDuplicates);
        } else {
            request.exchange().succeed(headers);
        }
    }

    private Insert upsert(Insert insert, PrimaryKeyTable table, Caller caller) throws IOException {
        String format = statement.source() instanceof Statement.Data data ? context.inputFormat(data.format()) : "";
        String token = deduplicationToken(request.caller().with(statement.allSettings()), context);
        PrimaryKeyTable.DeleteCheck check = () -> caller.require("ALTER DELETE", guard.table());
        if (insert.columns().contains(table.upsertSchema().deleteFlag())) {
            // Later on, the client's session may be busy with the query of INSERT ... SELECT.
            check.require();
            return insert.upsertInto(table, format, token, () -> {});
        }
        return insert.upsertInto(table, format, token, check);
    }

    /** The count of differing rows would let an account that can only insert guess the stored values. */
    private InsertResult visibleTo(Caller caller, InsertResult result) {
        try {
            return result.differing() == 0 || caller.holds("SELECT", AuditTable.beside(guard.table()))
                    ? result
                    : result.withDiffering(0);
        } catch (IOException unknown) {
            // The rows are stored, so the insert must not fail over a count.
            return result.withDiffering(0);
        }
    }

    static String deduplicationToken(Caller caller, ClientContext context) {
        return caller.settings().getOrDefault(TOKEN, context.settings().getOrDefault(TOKEN, ""));
    }

    private String columnList() {
        if (statement.columns() instanceof Statement.Matched matched) {
            return " (" + matched.text() + "\n)";
        }
        var names = new ArrayList<>(((Statement.Named) statement.columns()).names());
        primaryKey.ifPresent(table -> names.remove(table.upsertSchema().deleteFlag()));
        return names.isEmpty() ? "" : " (" + Sql.identifiers(names) + ")";
    }

    /** ClickHouse expands matchers such as {@code * EXCEPT a} over a subquery, which needs no SELECT grant. */
    private List<String> columns(Caller caller, long arrival) throws IOException {
        if (!(statement.columns() instanceof Statement.Matched matched)) {
            return ((Statement.Named) statement.columns()).names();
        }
        List<String> all = primaryKey.isPresent()
                ? primaryKey.get().upsertSchema().declaration.names()
                : guard.schemaAfter(arrival).columns().stream()
                        .filter(Column::insertedByDefault)
                        .map(Column::name)
                        .toList();
        String columns =
                all.stream().map(column -> "0 AS " + Sql.identifier(column)).collect(Collectors.joining(", "));
        String table = Sql.identifier(guard.table().table());
        return caller.columnNames(matched.text() + "\nFROM (SELECT " + columns + ") AS " + table, Map.of());
    }

    private InsertResult store(Insert insert) throws IOException {
        RequestBody body = request.body();
        if (statement.source() instanceof Statement.Select select) {
            Statement.Data input = select.input();
            String query = select.withoutSetting(InsertFormat.RELOAD)
                    .withoutSetting(Caller.REPORT)
                    .text();
            return input == null
                    ? ingest.storeResult(insert, query, null, body.rowsFrom(0))
                    : ingest.storeResult(
                            insert, query, context.inputFormat(input.format()), body.rowsFrom(input.offset()));
        }
        var data = (Statement.Data) statement.source();
        return ingest.store(insert, context.inputFormat(data.format()), body.rowsFrom(data.offset()));
    }

    /** The headers that tell a client what became of its rows. */
    static MultiMap summary(InsertResult result, long elapsedNanos) {
        // These hold only numbers, and a JSON library would cost a small insert more than its rows do.
        long written = result.written();
        String clickHouse =
                "{\"read_rows\":\"" + result.received() + "\",\"read_bytes\":\"0\",\"written_rows\":\"" + written
                        + "\",\"written_bytes\":\"0\",\"total_rows_to_read\":\"0\",\"result_rows\":\"" + written
                        + "\",\"result_bytes\":\"0\",\"elapsed_ns\":\"" + elapsedNanos + "\"}";
        String own = "{\"received\":" + result.received() + ",\"written\":" + written + ",\"duplicates\":"
                + result.duplicates() + (result.differing() > 0 ? ",\"differing\":" + result.differing() : "") + "}";
        MultiMap headers = MultiMap.caseInsensitiveMultiMap()
                .add("X-ClickHouse-Summary", clickHouse)
                .add("X-Hapax-Summary", own);
        for (String warning : result.warnings()) {
            String start = warning.substring(0, Math.min(warning.length(), MAX_WARNING_CHARS));
            headers.add("X-Hapax-Warning", Exchange.headerText(start));
        }
        return headers;
    }
}
