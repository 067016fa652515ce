package io.hapax.http;

import io.hapax.api.DedupTable;
import io.hapax.auth.ClientContext;
import io.hapax.clickhouse.ClickHouseException;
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
import org.apache.commons.io.function.IORunnable;

/**
 * Checks one statement that moves whole parts or tables into a guarded table, and refuses it if that would add a
 * duplicate. The table's inserts go on during the check. They are paused only while the parts that they added meanwhile
 * are checked, and while the statement runs.
 */
record TransferCheck(
        Tables tables,
        Pauses pauses,
        DetachedKeys detachedKeys,
        ClientRequest request,
        ClientContext context,
        Relay.ChangeListener listener) {

    /** Answers the request, or returns false if it is to be relayed. Inserts then stay paused until it ends. */
    boolean serve(Transfer transfer, List<TableName> guarded) throws IOException {
        if (transfer instanceof Transfer.Detach detach) {
            return detach(detach, guarded.get(0));
        }
        var rechecks = new ArrayList<IORunnable>();
        for (TableName table : guarded) {
            if (transfer instanceof Transfer.Opaque opaque) {
                throw BypassCheck.refusal(table, opaque.reason());
            }
            TableKeys target = checkable(table)
                    .orElseThrow(() -> BypassCheck.refusal(
                            table, "its rows cannot be checked against other shards or merged by key; use INSERT"));
            request.caller().require("INSERT", table);
            if (transfer instanceof Transfer.Creation creation) {
                return create(creation, target);
            } else if (transfer instanceof Transfer.Parts parts) {
                rechecks.add(check(parts, target));
            } else {
                check((Transfer.Renames) transfer, target);
            }
        }
        for (TableName table : guarded) {
            request.exchange().hold(pauses.pause(table));
        }
        for (var recheck : rechecks) {
            recheck.run();
        }
        return false;
    }

    /** Empty for a table that is sharded, or whose rows the gateway merges. */
    private Optional<TableKeys> checkable(TableName table) throws IOException {
        return tables.shardTableOf(table).isPresent()
                ? Optional.empty()
                : tables.find(table)
                        .map(DedupTable::options)
                        .filter(options -> options.primaryKey() == null)
                        .map(options -> new TableKeys(request.caller().clickHouse(), table, options.key()));
    }

    /** Returns the second check, of the parts that are added from now on. */
    private IORunnable check(Transfer.Parts parts, TableKeys target) throws IOException {
        var incoming = new IncomingRows(target, request.caller());
        var kept = new StringJoiner(" AND ").add("1");
        for (Transfer.Move move : parts.moves()) {
            if (!move.target().resolve(context.database()).equals(target.table())) {
                continue;
            }
            Selector selector = target.resolve(move.selector(), request);
            if (move.source() == null) {
                incoming.add(detachedKeys.of(target, selector));
                continue;
            }
            if (context.isTemporary(move.source())) {
                throw BypassCheck.refusal(
                        target.table(), "the gateway cannot check a temporary table; use an ordinary one");
            }
            Optional<TableKeys> source = source(move.source().resolve(context.database()), target);
            if (source.isPresent()) {
                incoming.add(source.get(), TableKeys.where(selector));
                if (move.replaces() && selector.kind() == Selector.Kind.PARTITION_ID) {
                    kept.add("NOT (" + TableKeys.where(selector) + ")");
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

    private void check(Transfer.Renames renames, TableKeys target) throws IOException {
        Optional<TableName> origin =
                renames.origin(target.table(), context.database()).filter(name -> !name.equals(target.table()));
        Optional<TableKeys> source = origin.isEmpty() ? Optional.empty() : source(origin.get(), target);
        if (source.isPresent()) {
            requireDistinct(source.get(), target);
        }
    }

    private void requireDistinct(TableKeys source, TableKeys target) throws IOException {
        var incoming = new IncomingRows(target, request.caller());
        incoming.add(source, "1");
        incoming.requireDistinct();
    }

    /** Empty if there is no such table; ClickHouse then reports that. */
    private Optional<TableKeys> source(TableName table, TableKeys target) throws IOException {
        // Otherwise anyone could learn whether two tables share a key.
        request.caller().require("SELECT", table);
        return request.caller().sees(table)
                ? Optional.of(new TableKeys(request.caller().clickHouse(), table, target.key()))
                : Optional.empty();
    }

    /** Like ClickHouse, fills a table under a temporary name and then swaps the two. */
    private boolean create(Transfer.Creation creation, TableKeys target) throws IOException {
        TableName table = target.table();
        boolean exists = request.caller().sees(table);
        if (exists ? !creation.mayReplace() : !creation.mayCreate()) {
            return false;
        }
        var staged = new TableName(
                table.database(),
                "_hapax_replace_" + UUID.randomUUID().toString().replace("-", ""));
        try {
            runAsSent("CREATE TABLE " + staged.quoted() + creation.definition());
            var filled = new TableKeys(request.caller().clickHouse(), staged, target.key());
            if (filled.describe("engine")
                    .filter(engine -> !engine.endsWith("MergeTree"))
                    .isPresent()) {
                throw BypassCheck.refusal(table, "the new table is no MergeTree; release the guard first");
            }
            requireDistinct(filled, target);
            request.exchange().hold(pauses.pause(table));
            try {
                request.caller()
                        .query((exists ? "EXCHANGE TABLES %s AND %s" : "RENAME TABLE %s TO %s")
                                .formatted(staged.quoted(), table.quoted()));
            } finally {
                announce();
            }
        } finally {
            request.caller().query("DROP TABLE IF EXISTS " + staged.quoted());
        }
        return succeed();
    }

    private boolean detach(Transfer.Detach detach, TableName table) throws IOException {
        Optional<TableKeys> rows = checkable(table);
        if (rows.isEmpty()
                || !request.caller().holds("ALTER DELETE", table)
                || !request.caller().sees(table)) {
            return false;
        }
        Selector selector;
        try {
            selector = rows.get().resolve(detach.selector(), request);
        } catch (ClickHouseException unresolved) {
            // A DETACH makes no duplicate, so it goes ahead.
            return false;
        }
        request.exchange().hold(pauses.pause(table));
        try {
            detachedKeys.remember(
                    rows.get(), selector, () -> runAsSent(request.body().text()));
        } finally {
            announce();
        }
        return succeed();
    }

    private void runAsSent(String sql) throws IOException {
        try (Reply reply = ClientQueries.of(request, request.caller(), context)
                .query(sql, null, Map.of("wait_end_of_query", "1"))) {
            reply.body().readAllBytes();
        }
    }

    private void announce() {
        listener.invalidate();
        listener.notifyPeers().exceptionally(unreachable -> null).join();
    }

    private boolean succeed() {
        request.exchange().succeed(MultiMap.caseInsensitiveMultiMap().add("X-ClickHouse-Summary", "{}"));
        return true;
    }
}
