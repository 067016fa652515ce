package io.hapax.http;

import io.hapax.api.DedupTable;
import io.hapax.api.GuardException;
import io.hapax.api.GuardStatus;
import io.hapax.api.InsertFailures;
import io.hapax.auth.Accounts;
import io.hapax.auth.Caller;
import io.hapax.auth.ClientContext;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.ingest.Ingest;
import io.hapax.sql.Destination;
import io.hapax.sql.Statement;
import io.hapax.sql.TableName;
import io.hapax.tables.Route;
import io.hapax.tables.Tables;
import java.io.IOException;
import java.util.Optional;
import java.util.Set;

/** Finds the table that an insert names, and sends the insert to its owner, through its guard or to ClickHouse. Thread-safe. */
record InsertRouter(
        Tables tables, Ingest ingest, Accounts accounts, BypassCheck bypasses, Relays relays, SessionLocks locks) {
    private static final Set<GuardStatus.State> SERVING =
            Set.of(GuardStatus.State.READY, GuardStatus.State.STANDING_BY);
    private static final String PUT_CREATES_TABLE = "http_put_create_table_with_inferred_schema_if_not_exists";

    void insert(ClientRequest request, Statement.Insert insert) throws IOException {
        Caller caller = request.caller().with(insert.allSettings());
        boolean mayBeGuarded = bypasses.mayBeGuarded(insert.table());
        ClientContext scope = mayBeGuarded ? accounts.context(caller) : accounts.scope(caller);
        if (scope.hasOtherDialect()) {
            relays.readOnly(request, Relays.OTHER_DIALECT);
            return;
        }
        if (scope.isTemporary(insert.table())) {
            relayUnguarded(request, caller);
            return;
        }
        TableName table = insert.table().resolve(scope.database());
        try {
            tables.confirm(table);
            // A session may live on a replica that the owner does not use, so its rows are scanned here and sent as
            // batches.
            boolean scanHere =
                    caller.inSession() && tables.primaryKeyTables().find(table).isEmpty();
            if (!scanHere && relays.toOwner(request, table)) {
                return;
            }
        } catch (GuardException unavailable) {
            if (RowReport.isAskedFor(caller)
                    || tables.find(table)
                            .filter(guard -> guard.options().observes())
                            .isEmpty()) {
                throw unavailable;
            }
            bypasses.refuseIfDownstream(caller, insert.table(), scope.database(), true);
            relayUnguarded(request, caller);
            return;
        }

        Route route = request.exchange().hold(tables.route(table));
        Optional<TableName> storedFor = tables.storedIn(table);
        if (storedFor.isPresent() && tables.enforced().contains(table)) {
            throw ErrorCode.QUERY_IS_PROHIBITED.because(
                    "only the gateway writes " + table + "; insert into " + storedFor.get());
        }
        Optional<TableName> shardTable = tables.shardTableOf(table);
        if (shardTable.isEmpty()) {
            bypasses.refuseIfDownstream(caller, insert.table(), scope.database(), true);
        }
        DedupTable guard = route.guard().orElse(null);
        ClientContext context = guard == null || mayBeGuarded ? scope : accounts.context(caller);
        if (guard == null || (guard.options().observes() && !canObserve(guard, caller, context))) {
            relayUnguarded(request, caller);
            return;
        }
        if (!request.isPost()) {
            throw ErrorCode.READONLY.because("an insert needs the method POST");
        }
        locks.lockQueryId(request.exchange(), caller.account());
        runTracked(
                new GuardedInsert(accounts, ingest, request, insert, context, guard, route.primaryKey(), shardTable));
    }

    /** Records how the insert ends, for the table's status. A client that lacks the grant says nothing about the table. */
    private void runTracked(GuardedInsert insert) throws IOException {
        Optional<InsertFailures> failures = tables.failuresOf(insert.guard().table());
        try {
            insert.run();
            failures.ifPresent(InsertFailures::succeeded);
        } catch (IOException failure) {
            if (!(failure instanceof ClickHouseException refusal && refusal.is(ErrorCode.ACCESS_DENIED))) {
                failures.ifPresent(recent -> recent.failed(String.valueOf(failure.getMessage())));
            }
            throw failure;
        }
    }

    /**
     * False if the guard would refuse the insert, delay it, or store other rows than ClickHouse would. The insert is then
     * relayed, and the guard learns its keys from the table.
     */
    private boolean canObserve(DedupTable guard, Caller caller, ClientContext context) throws IOException {
        // A client that asks for a report would rather wait for the guard.
        if (!GuardedInsert.deduplicationToken(caller, context).isEmpty()
                || !(RowReport.isAskedFor(caller) || isServing(guard))) {
            return false;
        }
        try {
            ingest.settings(context.settings());
            return true;
        } catch (ClickHouseException refused) {
            return false;
        }
    }

    /** The status of another gateway's shard comes from a heartbeat, so a negative answer is checked with that gateway. */
    private boolean isServing(DedupTable guard) {
        if (SERVING.contains(guard.status().state())) {
            return true;
        }
        tables.peers().refreshStates();
        return SERVING.contains(guard.status().state());
    }

    private void relayUnguarded(ClientRequest request, Caller caller) throws IOException {
        if (RowReport.isAskedFor(caller)) {
            throw ErrorCode.BAD_ARGUMENTS.because(
                    Caller.REPORT
                            + " needs a guarded table; one that is only observed also cannot report on an insert with insert_deduplication_token");
        }
        relays.unchanged(request);
    }

    /** A PUT whose path names no table belongs to some other handler. */
    void upload(ClientRequest request, Endpoint.Upload upload) throws IOException {
        Caller caller = request.caller();
        ClientContext context = accounts.context(caller.keeping("database", "profile", PUT_CREATES_TABLE));
        boolean namesTable = "1".equals(context.settings().get(PUT_CREATES_TABLE));
        for (Destination.Table named : upload.tables()) {
            TableName table = named.resolve(context.database());
            tables.confirm(table);
            request.exchange().hold(tables.route(table));
            namesTable = namesTable || caller.sees(table);
        }
        String reason = "it is sent by PUT; POST the body to /?query=INSERT INTO table FORMAT format";
        bypasses.refuseIfGuarded(caller, upload.tables(), context.database(), reason);
        if (namesTable) {
            relays.unchanged(request);
        } else {
            relays.readOnly(request, Relays.HANDLER);
        }
    }
}
