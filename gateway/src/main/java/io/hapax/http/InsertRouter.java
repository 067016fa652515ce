package io.hapax.http;

import io.hapax.api.DedupTable;
import io.hapax.api.GuardException;
import io.hapax.api.GuardStatus;
import io.hapax.auth.Accounts;
import io.hapax.auth.Caller;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.ingest.Ingest;
import io.hapax.sql.Destination;
import io.hapax.sql.Statement;
import io.hapax.sql.TableName;
import io.hapax.tables.Route;
import io.hapax.tables.Tables;
import io.vertx.core.http.HttpMethod;
import java.io.IOException;
import java.util.Optional;
import java.util.Set;

/** Finds the table that an insert means, and sends the insert to its owner, through its guard or past it. Thread-safe. */
record InsertRouter(
        ClickHouse clickHouse,
        Tables guards,
        Ingest ingest,
        Accounts accounts,
        Bypasses bypasses,
        Relays relays,
        Owners owners,
        SessionLocks claims) {
    private static final Set<GuardStatus.State> SERVING =
            Set.of(GuardStatus.State.READY, GuardStatus.State.STANDING_BY);
    private static final String PUT_CREATES_TABLE = "http_put_create_table_with_inferred_schema_if_not_exists";

    void insert(Call call, Statement.Insert insert) throws IOException {
        Exchange exchange = call.exchange();
        Caller caller = call.caller().with(GuardedInsert.settingsOf(insert));
        Destination.Table named = insert.table();
        boolean likelyGuarded = bypasses.mayBeGuarded(named);
        Accounts.Standing standing = likelyGuarded ? accounts.standing(caller) : accounts.scope(caller);
        if (standing.hasOtherDialect()) {
            relays.readOnly(call, Relays.OTHER_DIALECT);
            return;
        }
        if (named.database() == null && standing.temporaryTables().contains(named.table())) {
            relays.unchanged(call);
            return;
        }
        TableName table = named.resolve(standing.database());
        try {
            guards.confirm(table);
            // A session may be on a replica that the owner does not use, so its rows go there as batches.
            boolean asBatches =
                    caller.inSession() && guards.primaryKeyTables().find(table).isEmpty();
            if (!asBatches && owners.forwardToOwner(call, table)) {
                return;
            }
        } catch (GuardException unwell) {
            if (guards.find(table).filter(Bypasses::observes).isEmpty()) {
                throw unwell;
            }
            bypasses.refuseIfPassedOn(call, named, standing.database());
            relays.unchanged(call);
            return;
        }
        Route route = exchange.hold(guards.route(table));
        Optional<TableName> stored = guards.storedIn(table);
        if (stored.isPresent() && bypasses.enforced().contains(table)) {
            throw ErrorCode.QUERY_IS_PROHIBITED.because(
                    "only the gateway writes " + table + "; insert into " + stored.get());
        }
        Optional<DedupTable> guard = route.guard();
        Optional<TableName> onShards = guards.shardTableOf(table);
        if (onShards.isEmpty()) {
            bypasses.refuseIfPassedOn(call, named, standing.database());
        }

        if (guard.isEmpty()) {
            relays.unchanged(call);
            return;
        }
        Accounts.Standing whole = likelyGuarded ? standing : accounts.standing(caller);
        if (Bypasses.observes(guard.get())
                && (!isReady(guard.get()) || GuardedInsert.isInTheWayOf(guard.get(), ingest, caller, whole))) {
            relays.unchanged(call);
            return;
        }
        if (!exchange.request.method().equals(HttpMethod.POST)) {
            throw ErrorCode.READONLY.because("an insert needs the method POST");
        }
        claims.claimQueryId(exchange, caller.account());
        new GuardedInsert(clickHouse, accounts, ingest, call, insert, guard.get(), route.primaryKey(), onShards)
                .run(whole);
    }

    /** The status of a shard that another gateway owns comes from a heartbeat, so "not ready" is checked with its owner. */
    private boolean isReady(DedupTable guard) {
        if (!SERVING.contains(guard.status().state())) {
            guards.peers().refreshStates();
        }
        return SERVING.contains(guard.status().state());
    }

    /** A path that names no table is some other handler's. */
    void upload(Call call, Endpoint.Upload upload) throws IOException {
        Accounts.Standing standing = accounts.standing(call.caller().keeping("database", "profile", PUT_CREATES_TABLE));
        boolean namesTable = "1".equals(standing.settings().get(PUT_CREATES_TABLE));
        for (Destination.Table named : upload.tables()) {
            TableName table = named.resolve(standing.database());
            guards.confirm(table);
            call.exchange().hold(guards.route(table));
            namesTable = namesTable || accounts.sees(call.caller(), table);
        }
        bypasses.refuseIfGuarded(
                call,
                upload.tables(),
                standing.database(),
                "it is sent by PUT; POST the body to /?query=INSERT INTO table FORMAT format");
        if (namesTable) {
            relays.unchanged(call);
        } else {
            relays.readOnly(call, Relays.HANDLER);
        }
    }
}
