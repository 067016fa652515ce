package io.hapax.http;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.clickhouse.ClickHouse;
import io.hapax.guard.Guarded;
import io.hapax.guard.PrimaryKeyTable;
import io.hapax.guard.Receipt;
import io.hapax.guard.Receiver;
import io.hapax.ingest.Ingest;
import io.hapax.ingest.Insert;
import io.hapax.ingest.InsertSettings;
import io.hapax.merge.Write;
import io.hapax.sql.Sql;
import io.hapax.sql.Statement;
import io.hapax.sql.TableName;
import io.hapax.sql.Tokenizer;
import io.hapax.types.Column;
import io.vertx.core.MultiMap;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.Collectors;

/** One insert into a guarded table: checked under the client's account, stored by the guard, answered as ClickHouse would. */
record GuardedInsert(
        ClickHouse clickHouse,
        Accounts accounts,
        Ingest ingest,
        Call call,
        Statement.Insert statement,
        Guarded guard,
        Optional<PrimaryKeyTable> primaryKey,
        Optional<TableName> onShards) {
    private static final int MAX_WARNING_CHARS = 2000;
    private static final String TOKEN = "insert_deduplication_token";

    /** @param standing the client's, under {@link #settingsOf} the statement */
    void run(Accounts.Standing standing) throws IOException {
        long started = System.nanoTime();
        long arrival = guard.arrive();
        Caller caller = call.caller().with(statement.settings());
        String target = guard.table().quoted() + columnList();
        MultiMap lasting = primaryKey.isPresent()
                ? accounts.permitView(caller, standing, target)
                : accounts.permit(caller, standing, target);
        if (onShards.isPresent()) {
            accounts.permitIfThere(caller, standing, onShards.get(), columnList());
        }
        var parameters = new HashMap<>(call.queryParameters());
        String queryId = call.exchange()
                .parameters
                .get("query_id")
                .filter(id -> !id.isEmpty())
                .orElseGet(() -> UUID.randomUUID().toString());
        parameters.put("query_id", queryId);
        if (call.payload().form().hasFiles()) {
            parameters.putAll(call.exchange().parameters.matching(Caller::describesExternalTable));
        }
        var sender = new ClientQueries(
                clickHouse,
                primaryKey.isPresent() ? caller.with(InsertSettings.REFUSING_NULLS) : caller,
                standing,
                parameters,
                call.payload().form());
        var insert = new Insert(guard, arrival, columns(caller, arrival), ingest.settings(standing.settings()), sender);
        Receipt receipt;
        try {
            receipt = store(primaryKey.isPresent() ? upsert(primaryKey.get(), insert, standing) : insert, standing);
        } finally {
            closeSessionIfAsked(caller);
        }
        call.exchange().succeed(headers(lasting, queryId, receipt, System.nanoTime() - started));
    }

    private Insert upsert(PrimaryKeyTable table, Insert insert, Accounts.Standing standing) throws IOException {
        List<String> columns = insert.columns().isEmpty() ? table.rules().writable() : insert.columns();
        String token = call.caller()
                .with(settingsOf(statement))
                .settings()
                .getOrDefault(TOKEN, standing.settings().getOrDefault(TOKEN, ""));
        Receiver receiver = table.receiver(Write.upsert(table.rules(), columns), token);
        return new Insert(receiver, insert.arrival(), columns, insert.settings().refusingNulls(), insert.sender());
    }

    /** ClickHouse applies the SETTINGS that end an insert's query to the insert as well. */
    static Map<String, String> settingsOf(Statement.Insert statement) {
        if (!(statement.source() instanceof Statement.Select select)) {
            return statement.settings();
        }
        byte[] text = select.text().getBytes(UTF_8);
        var tokens = new Tokenizer(text, 0, text.length, true);
        int clause = text.length;
        tokens.next();
        for (int depth = 0; tokens.hasToken(); tokens.next()) {
            depth += tokens.is('(') ? 1 : tokens.is(')') ? -1 : 0;
            clause = depth == 0 && tokens.is("SETTINGS") ? tokens.start() : clause;
        }
        var settings = new LinkedHashMap<String, String>();
        byte[] alone = ("INSERT INTO t " + new String(text, clause, text.length - clause, UTF_8) + " FORMAT Native")
                .getBytes(UTF_8);
        if (Statement.parse(alone, alone.length, true, Map.of()) instanceof Statement.Insert parsed) {
            settings.putAll(parsed.settings());
        }
        settings.putAll(statement.settings());
        return settings;
    }

    private String columnList() {
        if (statement.columns() instanceof Statement.Matched matched) {
            return " (" + matched.text() + "\n)";
        }
        List<String> names = ((Statement.Named) statement.columns()).names();
        return names.isEmpty() ? "" : " (" + Sql.identifiers(names) + ")";
    }

    /** ClickHouse expands matchers over a stand-in for the table, which an account without SELECT may read too. */
    private List<String> columns(Caller caller, long arrival) throws IOException {
        if (!(statement.columns() instanceof Statement.Matched matched)) {
            return ((Statement.Named) statement.columns()).names();
        }
        List<String> all = primaryKey.isPresent()
                ? primaryKey.get().rules().declaration.names()
                : guard.schemaAfter(arrival).columns().stream()
                        .filter(Column::insertedByDefault)
                        .map(Column::name)
                        .toList();
        String standIn =
                all.stream().map(column -> "0 AS " + Sql.identifier(column)).collect(Collectors.joining(", "));
        String table = Sql.identifier(guard.table().table());
        return accounts.columnNames(caller, Map.of(), matched.text() + "\nFROM (SELECT " + standIn + ") AS " + table);
    }

    private Receipt store(Insert insert, Accounts.Standing standing) throws IOException {
        Payload payload = call.payload();
        if (statement.source() instanceof Statement.Select select) {
            Statement.Data input = select.input();
            return input == null
                    ? ingest.storeResult(insert, select.text(), null, payload.rowsFrom(0))
                    : ingest.storeResult(
                            insert,
                            select.text(),
                            standing.inputFormat(input.format()),
                            payload.rowsFrom(input.offset()));
        }
        var data = (Statement.Data) statement.source();
        return ingest.store(insert, standing.inputFormat(data.format()), payload.rowsFrom(data.offset()));
    }

    private void closeSessionIfAsked(Caller caller) throws IOException {
        if (caller.inSession() && call.exchange().parameters.isOn("close_session")) {
            clickHouse.text(caller.request("SELECT 1").with("close_session", "1"));
        }
    }

    static MultiMap headers(MultiMap lasting, String queryId, Receipt receipt, long elapsedNanos) {
        String written = Long.toString(receipt.written());
        var summary = new JsonObject()
                .put("read_rows", Long.toString(receipt.received()))
                .put("read_bytes", "0")
                .put("written_rows", written)
                .put("written_bytes", "0")
                .put("total_rows_to_read", "0")
                .put("result_rows", written)
                .put("result_bytes", "0")
                .put("elapsed_ns", Long.toString(elapsedNanos));
        var own = new JsonObject()
                .put("received", receipt.received())
                .put("written", receipt.written())
                .put("duplicates", receipt.duplicates());
        MultiMap headers = MultiMap.caseInsensitiveMultiMap()
                .addAll(lasting)
                .add("X-ClickHouse-Query-Id", Exchange.headerText(queryId))
                .add("X-ClickHouse-Summary", summary.encode())
                .add("X-Hapax-Summary", own.encode());
        for (String warning : receipt.warnings()) {
            headers.add(
                    "X-Hapax-Warning",
                    Exchange.headerText(warning.substring(0, Math.min(warning.length(), MAX_WARNING_CHARS))));
        }
        return headers;
    }
}
