package io.hapax.http;

import io.hapax.api.DedupTable;
import io.hapax.auth.Accounts;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Reply;
import io.hapax.ingest.Pauses;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.sql.Transfer;
import io.hapax.sql.Transfer.Selector;
import io.hapax.tables.Tables;
import io.vertx.core.MultiMap;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.StringJoiner;
import java.util.UUID;

/**
 * Checks a statement that brings whole parts or tables into a guarded table, and refuses it if a duplicate would show.
 * The table's inserts go on during the check. They wait only for a second check of the parts that they have added
 * meanwhile, and for the statement itself. For one request.
 *
 * @param tablesChanged what must follow a statement that has run
 */
record Transfers(
        ClickHouse clickHouse,
        Tables guards,
        Pauses pauses,
        DetachedKeys detachedKeys,
        Call call,
        Accounts.Standing standing,
        Relay.Aftermath tablesChanged) {

    interface Step {
        void run() throws IOException;
    }

    /** Answers the request, or returns false if it is to be relayed, with the inserts held back until its end. */
    boolean serve(Transfer transfer, List<TableName> guarded) throws IOException {
        if (transfer instanceof Transfer.Detach detach) {
            return detach(detach, guarded.get(0));
        }
        var rechecks = new ArrayList<Step>();
        for (TableName table : guarded) {
            if (transfer instanceof Transfer.Opaque opaque) {
                throw Bypasses.refusal(table, opaque.reason());
            }
            TableRows target = checkable(table)
                    .orElseThrow(() -> Bypasses.refusal(
                            table, "its rows cannot be checked against other shards or merged by key; use INSERT"));
            require("INSERT", table);
            if (transfer instanceof Transfer.Creation creation) {
                return create(creation, target);
            } else if (transfer instanceof Transfer.Parts parts) {
                rechecks.add(check(parts, target));
            } else {
                check((Transfer.Renames) transfer, target);
            }
        }
        for (TableName table : guarded) {
            call.exchange().hold(pauses.pause(table));
        }
        for (var recheck : rechecks) {
            recheck.run();
        }
        return false;
    }

    /** Empty for a table that is sharded, or whose rows the gateway merges. */
    private Optional<TableRows> checkable(TableName table) throws IOException {
        return guards.shardTableOf(table).isPresent()
                ? Optional.empty()
                : guards.find(table)
                        .map(DedupTable::options)
                        .filter(options -> options.primaryKey() == null)
                        .map(options -> new TableRows(clickHouse, table, options.key()));
    }

    /** Returns the check of the parts that are added from now on. */
    private Step check(Transfer.Parts parts, TableRows target) throws IOException {
        var incoming = new Incoming(target, call.caller());
        var kept = new StringJoiner(" AND ").add("1");
        for (Transfer.Move move : parts.moves()) {
            if (!move.target().resolve(standing.database()).equals(target.table())) {
                continue;
            }
            Selector selector = target.resolve(move.selector(), call);
            if (move.source() == null) {
                incoming.add(detachedKeys
                        .of(target, selector)
                        .orElseThrow(() -> Bypasses.refusal(
                                target.table(),
                                "the keys of these detached parts are unknown, since this gateway did not detach them;"
                                        + " attach them on ClickHouse directly, and run hapax verify")));
                continue;
            }
            if (move.source().database() == null
                    && standing.temporaryTables().contains(move.source().table())) {
                throw Bypasses.refusal(
                        target.table(), "the gateway cannot check a temporary table; use an ordinary one");
            }
            Optional<TableRows> source = source(move.source().resolve(standing.database()), target);
            if (source.isPresent()) {
                incoming.add(source.get(), TableRows.where(selector));
                if (move.replaces() && selector.kind() == Selector.Kind.PARTITION_ID) {
                    kept.add("NOT (" + TableRows.where(selector) + ")");
                }
            }
        }
        List<String> checked = target.parts("parts", "name", "active");
        incoming.requireDistinct();
        incoming.requireNew(kept.toString());
        return () -> {
            var added = new ArrayList<>(target.parts("parts", "name", "active"));
            added.removeAll(Set.copyOf(checked));
            if (!added.isEmpty()) {
                // Not IN (added), because a merge may replace those parts before they are read.
                incoming.requireNew(kept + " AND NOT has(" + Sql.literals(checked) + ", _part)");
            }
        };
    }

    private void check(Transfer.Renames renames, TableRows target) throws IOException {
        Optional<TableName> origin =
                renames.origin(target.table(), standing.database()).filter(name -> !name.equals(target.table()));
        Optional<TableRows> source = origin.isEmpty() ? Optional.empty() : source(origin.get(), target);
        if (source.isPresent()) {
            requireDistinct(source.get(), target);
        }
    }

    private void requireDistinct(TableRows source, TableRows target) throws IOException {
        var incoming = new Incoming(target, call.caller());
        incoming.add(source, "1");
        incoming.requireDistinct();
    }

    /** Empty if there is no such table, which is for ClickHouse to say. */
    private Optional<TableRows> source(TableName table, TableRows target) throws IOException {
        require("SELECT", table);
        return exists(table) ? Optional.of(new TableRows(clickHouse, table, target.key())) : Optional.empty();
    }

    /** As ClickHouse itself does, it fills a table under another name and then swaps the two. */
    private boolean create(Transfer.Creation creation, TableRows target) throws IOException {
        TableName table = target.table();
        boolean exists = exists(table);
        if (exists ? !creation.mayReplace() : !creation.mayCreate()) {
            return false;
        }
        var draft = new TableName(
                table.database(),
                "_hapax_replace_" + UUID.randomUUID().toString().replace("-", ""));
        try {
            runAsSent("CREATE TABLE " + draft.quoted() + creation.definition());
            var filled = new TableRows(clickHouse, draft, target.key());
            if (filled.engine().filter(engine -> !engine.endsWith("MergeTree")).isPresent()) {
                throw Bypasses.refusal(table, "the new table is no MergeTree; release the guard first");
            }
            requireDistinct(filled, target);
            call.exchange().hold(pauses.pause(table));
            try {
                ask((exists ? "EXCHANGE TABLES %s AND %s" : "RENAME TABLE %s TO %s")
                        .formatted(draft.quoted(), table.quoted()));
            } finally {
                announce();
            }
        } finally {
            ask("DROP TABLE IF EXISTS " + draft.quoted());
        }
        return succeed();
    }

    private boolean detach(Transfer.Detach detach, TableName table) throws IOException {
        Optional<TableRows> rows = checkable(table);
        if (rows.isEmpty() || !holds("ALTER DELETE", table) || !exists(table)) {
            return false;
        }
        Selector selector;
        try {
            selector = rows.get().resolve(detach.selector(), call);
        } catch (ClickHouseException unresolved) {
            // A DETACH makes no duplicate, so it goes ahead.
            return false;
        }
        call.exchange().hold(pauses.pause(table));
        try {
            detachedKeys.remember(
                    rows.get(), selector, () -> runAsSent(call.payload().text()));
        } finally {
            announce();
        }
        return succeed();
    }

    private void runAsSent(String sql) throws IOException {
        try (Reply reply = ClientQueries.of(clickHouse, call, call.caller(), standing)
                .query(sql, null, Map.of("wait_end_of_query", "1"))) {
            reply.body().readAllBytes();
        }
    }

    private void announce() {
        tablesChanged.inThisGateway();
        tablesChanged.inOthers().exceptionally(unreachable -> null).join();
    }

    private boolean succeed() {
        MultiMap headers = MultiMap.caseInsensitiveMultiMap();
        call.exchange()
                .parameters
                .get("query_id")
                .ifPresent(id -> headers.add("X-ClickHouse-Query-Id", Exchange.headerText(id)));
        call.exchange().succeed(headers.add("X-ClickHouse-Summary", "{}"));
        return true;
    }

    private boolean exists(TableName table) throws IOException {
        return ask("EXISTS TABLE " + table.quoted()).equals("1");
    }

    /** Or anyone could have the gateway read tables, and learn whether they share a key. */
    private void require(String privilege, TableName table) throws IOException {
        if (!holds(privilege, table)) {
            throw ErrorCode.ACCESS_DENIED.because("the statement needs the grant " + privilege + " ON " + table);
        }
    }

    private boolean holds(String privilege, TableName table) throws IOException {
        return ask("CHECK GRANT " + privilege + " ON " + table.quoted()).equals("1");
    }

    private String ask(String sql) throws IOException {
        return clickHouse.text(call.caller().withoutNoise().request(sql).header("X-ClickHouse-Format", "TSV"));
    }
}
