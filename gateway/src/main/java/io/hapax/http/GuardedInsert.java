package io.hapax.http;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.api.DedupTable;
import io.hapax.api.GuardStatus;
import io.hapax.api.InsertResult;
import io.hapax.audit.AuditTable;
import io.hapax.auth.Accounts;
import io.hapax.auth.Caller;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.ingest.Ingest;
import io.hapax.ingest.Insert;
import io.hapax.ingest.InsertSettings;
import io.hapax.rows.InsertFormat;
import io.hapax.sql.Sql;
import io.hapax.sql.Statement;
import io.hapax.sql.TableName;
import io.hapax.sql.Tokenizer;
import io.hapax.types.Column;
import io.hapax.upsert.PrimaryKeyTable;
import io.vertx.core.MultiMap;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;

/** One insert into a guarded table: checked under the client's account, stored by the guard, answered as ClickHouse would. */
record GuardedInsert(
        ClickHouse clickHouse,
        Accounts accounts,
        Ingest ingest,
        Call call,
        Statement.Insert statement,
        DedupTable guard,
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
        var sender = ClientQueries.of(
                clickHouse,
                call,
                primaryKey.isPresent() ? caller.with(InsertSettings.REFUSING_NULLS) : caller,
                standing);
        var removed = new RemovedRows(guard);
        InsertSettings settings = ingest.settings(standing.settings());
        var insert = new Insert(
                removed,
                arrival,
                columns(caller, arrival),
                Bypasses.observes(guard) ? settings.observing() : settings,
                sender);
        InsertResult receipt;
        try {
            receipt = store(
                    insert.into(primaryKey, token(call.caller().with(settingsOf(statement)), standing)), standing);
        } finally {
            closeSessionIfAsked(caller);
        }
        MultiMap headers = headers(lasting, sender.queryId(), shownTo(caller, receipt), System.nanoTime() - started);
        if (receipt.removed() > 0) {
            call.exchange().fail(removed.conflict(clickHouse, receipt), headers);
        } else {
            call.exchange().succeed(headers);
        }
    }

    /** The count of differing rows would let an account that can only insert guess the stored values. */
    private InsertResult shownTo(Caller caller, InsertResult receipt) {
        String check =
                "CHECK GRANT SELECT ON " + AuditTable.beside(guard.table()).quoted();
        try {
            if (receipt.differing() == 0
                    || clickHouse
                            .text(caller.withoutNoise().request(check).header("X-ClickHouse-Format", "TSV"))
                            .equals("1")) {
                return receipt;
            }
        } catch (IOException unknown) {
            // The rows are stored, so the insert must not fail for the sake of a count.
        }
        return receipt.withDiffering(0);
    }

    /**
     * Whether a guard that only observes would refuse the insert, delay it, or store other rows than ClickHouse would. It is
     * then relayed, and the guard learns its keys from the table.
     */
    static boolean isInTheWayOf(DedupTable observer, Ingest ingest, Caller caller, Accounts.Standing standing)
            throws IOException {
        GuardStatus.State state = observer.status().state();
        if ((state != GuardStatus.State.READY && state != GuardStatus.State.STANDING_BY)
                || !token(caller, standing).isEmpty()) {
            return true;
        }
        try {
            ingest.settings(standing.settings());
            return false;
        } catch (ClickHouseException refused) {
            return true;
        }
    }

    private static String token(Caller caller, Accounts.Standing standing) {
        return caller.settings().getOrDefault(TOKEN, standing.settings().getOrDefault(TOKEN, ""));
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

    /** ClickHouse would refuse the gateway's own setting among a query's. */
    private static String withoutReload(String query) {
        byte[] text = query.getBytes(UTF_8);
        var tokens = new Tokenizer(text, 0, text.length, true);
        for (tokens.next(); tokens.hasToken(); tokens.next()) {
            Tokenizer name = tokens.peek();
            if ((tokens.is("SETTINGS") || tokens.is(','))
                    && name.isName()
                    && name.text().equals(InsertFormat.RELOAD)
                    && name.peek().is('=')) {
                Tokenizer after = name.peek().peek().peek();
                boolean more = after.is(',');
                int end = more ? after.end() : after.previousEnd();
                return new String(text, 0, more ? name.start() : tokens.start(), UTF_8)
                        + new String(text, end, text.length - end, UTF_8);
            }
        }
        return query;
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

    private InsertResult store(Insert insert, Accounts.Standing standing) throws IOException {
        Payload payload = call.payload();
        if (statement.source() instanceof Statement.Select select) {
            Statement.Data input = select.input();
            String query = withoutReload(select.text());
            return input == null
                    ? ingest.storeResult(insert, query, null, payload.rowsFrom(0))
                    : ingest.storeResult(
                            insert, query, standing.inputFormat(input.format()), payload.rowsFrom(input.offset()));
        }
        var data = (Statement.Data) statement.source();
        return ingest.store(insert, standing.inputFormat(data.format()), payload.rowsFrom(data.offset()));
    }

    private void closeSessionIfAsked(Caller caller) throws IOException {
        if (caller.inSession() && call.exchange().parameters.isOn("close_session")) {
            clickHouse.text(caller.request("SELECT 1").with("close_session", "1"));
        }
    }

    static MultiMap headers(MultiMap lasting, String queryId, InsertResult receipt, long elapsedNanos) {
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
        if (receipt.differing() > 0) {
            own.put("differing", receipt.differing());
        }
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
