package io.hapax.http;

import io.hapax.auth.Accounts;
import io.hapax.auth.Caller;
import io.hapax.auth.Logins;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.Credentials;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.UrlParameters;
import io.hapax.cluster.Peers;
import io.hapax.ingest.BufferBudget;
import io.hapax.ingest.Ingest;
import io.hapax.ingest.InsertSettings;
import io.hapax.sql.Destination;
import io.hapax.sql.Statement;
import io.hapax.sql.TableName;
import io.hapax.sql.Transfer;
import io.hapax.tables.Tables;
import io.hapax.upsert.ddl.StatementReader;
import io.vertx.core.http.HttpMethod;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Decides what becomes of each request: it goes through a guard, is relayed, or is refused because its rows might
 * reach a guarded table unfiltered. One whose effect the gateway cannot tell is relayed read-only. Called on the
 * request's worker thread. Thread-safe.
 */
final class Dispatcher {
    private static final List<String> LEAVE_TABLES_ALONE =
            List.of("BACKUP", "KILL QUERY", "CREATE TEMPORARY", "DROP TEMPORARY", "SYSTEM FLUSH LOGS");

    private final ClickHouse clickHouse;
    private final Tables guards;
    private final Ingest ingest;
    private final BufferBudget budget;
    private final Logins logins;
    private final Accounts accounts;
    private final Relays relays;
    private final InsertRouter inserts;
    private final Bypasses bypasses;
    private final PeerRequests peerRequests;
    private final Owners owners;
    private final SessionLocks claims = new SessionLocks();
    private final DetachedKeys detachedKeys = new DetachedKeys();

    Dispatcher(ClickHouse clickHouse, Tables guards, Ingest ingest, BufferBudget budget, Logins logins) {
        this.clickHouse = clickHouse;
        this.guards = guards;
        this.ingest = ingest;
        this.budget = budget;
        this.logins = logins;
        this.accounts = new Accounts(clickHouse);
        this.owners = new Owners(guards);
        this.bypasses = new Bypasses(guards, accounts, new WritePathGraph(clickHouse));
        this.relays = new Relays(clickHouse, guards, accounts, bypasses);
        this.inserts = new InsertRouter(clickHouse, guards, ingest, accounts, bypasses, relays, owners, claims);
        this.peerRequests = new PeerRequests(guards.peers(), ingest, budget);
        guards.peers().on(Peers.Change.TABLES, relays::forgetAnswers);
    }

    void serve(Exchange exchange) {
        try {
            exchange.parameters = UrlParameters.of(exchange.request.uri());
            if (PeerRequests.isOne(exchange)) {
                peerRequests.serve(exchange);
                return;
            }
            Endpoint endpoint = Endpoint.of(exchange);
            if (endpoint instanceof Endpoint.Page) {
                var relay = new Relay(clickHouse, exchange, Relay.Aftermath.NONE);
                relay.headers().remove("Content-Length");
                exchange.body.close();
                relay.send(out -> {});
                return;
            }
            try (var payload = new Payload(exchange, budget)) {
                dispatch(open(exchange, payload), endpoint);
            }
        } catch (IOException | RuntimeException | Error e) {
            exchange.fail(e);
        }
    }

    private Call open(Exchange exchange, Payload payload) throws IOException {
        Credentials account = logins.of(exchange.request.headers(), exchange.parameters, exchange.clientAddress());
        claims.claimSession(exchange, account);
        Caller caller = Call.callerOf(clickHouse, exchange, account);
        if (Form.isSentBy(exchange.request)) {
            // A form may fill a large temporary file, which is not for strangers to do.
            accounts.logIn(account);
        }
        payload.open();
        Map<String, String> queryParameters =
                exchange.parameters.matching(name -> name.startsWith(UrlParameters.QUERY_PARAMETER));
        payload.form().addQueryParameters(queryParameters);
        return new Call(exchange, caller, payload, queryParameters);
    }

    private void dispatch(Call call, Endpoint endpoint) throws IOException {
        Statement statement = endpoint instanceof Endpoint.Upload ? new Statement.Unknown() : read(call);
        if (logins.isForEmbeddedEngine()) {
            Prohibitions.enforce(call, statement);
        }
        if (statement instanceof Statement.Unsure unsure
                && (logins.isForEmbeddedEngine()
                        || (endpoint instanceof Endpoint.Query
                                && !bypasses.confirmed().isEmpty()))) {
            throw ErrorCode.SYNTAX_ERROR.because("cannot tell which table the statement writes to: " + unsure.reason());
        }
        if (endpoint instanceof Endpoint.Handler) {
            handler(call, statement);
            return;
        }
        Optional<String> unknown = unknownSetting(call, statement);
        if (unknown.isPresent()) {
            relays.readOnly(
                    call,
                    "the gateway does not know what the setting " + unknown.get()
                            + " does; leave it out, or upgrade the gateway");
        } else if (endpoint instanceof Endpoint.Upload upload) {
            inserts.upload(pinned(call), upload);
        } else if (call.exchange().parameters.namesOtherDialect()) {
            relays.readOnly(call, Relays.OTHER_DIALECT);
        } else if (statement instanceof Statement.Insert insert) {
            inserts.insert(pinned(call), insert);
        } else if (statement instanceof Statement.Unsure || !serveIfAboutPrimaryKeyTable(call)) {
            other(call, statement);
        }
    }

    /** A later release's setting might send the rows to another table than the statement names. */
    private Optional<String> unknownSetting(Call call, Statement statement) throws IOException {
        if (statement instanceof Statement.Read || statement instanceof Statement.SessionChange) {
            return Optional.empty();
        }
        Caller caller = statement instanceof Statement.Insert insert
                ? call.caller().with(GuardedInsert.settingsOf(insert))
                : call.caller();
        for (String name : caller.settings().keySet()) {
            if (!InsertSettings.isAccountedFor(name)) {
                // Looking a name up is not for strangers to cause.
                accounts.logIn(caller.account());
                if (!ingest.isCustomSetting(name)) {
                    return Optional.of(name);
                }
            }
        }
        return Optional.empty();
    }

    /** For a request about which the gateway must ask ClickHouse in the client's name. */
    private Call pinned(Call call) throws IOException {
        return call.pinning(ingest.plainReply());
    }

    private void other(Call call, Statement statement) throws IOException {
        if (statement instanceof Statement.Read || statement instanceof Statement.SessionChange) {
            relays.unchanged(call);
            return;
        }
        TableStatements.refuseIfUnsupported(call, guards.primaryKeyTables(), accounts);
        if (statement instanceof Statement.Unknown) {
            relays.readOnly(call, "it holds no statement that the gateway knows");
        } else if (statement instanceof Statement.Unfilterable hidden) {
            relayUnlessGuarded(call, hidden.destinations(), hidden.reason());
        } else if (statement instanceof Statement.Other other && other.transfer() != null) {
            transfer(call, other.transfer());
        } else if (statement instanceof Statement.Other other
                && !other.filled().isEmpty()
                && fillsAtOnce(call.payload(), other)) {
            relayUnlessGuarded(call, other.filled(), "it fills the table in a way that the gateway cannot check");
        } else if (call.payload().startsWithAny(LEAVE_TABLES_ALONE)) {
            relays.unchanged(call);
        } else {
            relays.changingTables(call);
        }
    }

    private void relayUnlessGuarded(Call call, List<Destination> destinations, String reason) throws IOException {
        if (!bypasses.confirmed().isEmpty()) {
            Accounts.Standing standing = accounts.scope(pinned(call).caller());
            if (standing.hasOtherDialect()) {
                relays.readOnly(call, Relays.OTHER_DIALECT);
                return;
            }
            bypasses.refuseIfGuarded(call, destinations, standing.database(), reason);
        }
        relays.changingTables(call);
    }

    private void transfer(Call sent, Transfer transfer) throws IOException {
        if (!sent.exchange().request.method().equals(HttpMethod.POST)
                || bypasses.confirmed().isEmpty()) {
            relays.changingTables(sent);
            return;
        }
        Call call = pinned(sent);
        Accounts.Standing scope = accounts.scope(call.caller());
        if (scope.hasOtherDialect()) {
            relays.readOnly(call, Relays.OTHER_DIALECT);
            return;
        }
        List<TableName> guarded = bypasses.reachedBy(call, transfer, scope.database());
        // Only a table's owner can hold back all of its inserts.
        if (!guarded.isEmpty() && owners.forwardToOwner(call, guarded.get(0))) {
            return;
        }
        var transfers = new Transfers(clickHouse, guards, ingest.pauses(), detachedKeys, call, scope, relays);
        if (guarded.isEmpty() || !transfers.serve(transfer, guarded)) {
            relays.changingTables(call);
        }
    }

    private void handler(Call call, Statement statement) throws IOException {
        if (statement instanceof Statement.Insert insert
                && !bypasses.confirmed().isEmpty()) {
            accounts.logIn(call.caller().account());
            var anywhere = new Destination.Matching(
                    insert.table().database(), insert.table().table());
            bypasses.refuseIfGuarded(call, List.of(anywhere), "", "it is not sent by POST to the path /");
        }
        relays.readOnly(call, Relays.HANDLER);
    }

    private boolean serveIfAboutPrimaryKeyTable(Call call) throws IOException {
        StatementReader reader = call.payload().reader();
        Optional<Destination.Table> named = reader.table();
        if (named.isEmpty() || !(reader.creates() || bypasses.mayBeGuarded(named.get()))) {
            return false;
        }
        Call asking = pinned(call);
        Accounts.Standing standing = accounts.standing(asking.caller());
        TableName table = named.get().resolve(standing.database());
        boolean temporary =
                named.get().database() == null && standing.temporaryTables().contains(table.table());
        if (!reader.creates()
                && (temporary || guards.primaryKeyTables().find(table).isEmpty())) {
            return false;
        }
        if (owners.forwardToOwner(call, table) || (reader.creates() && owners.forwardToFounder(call, table))) {
            return true;
        }
        if (!reader.creates()) {
            call.exchange().hold(guards.route(table));
        }
        new TableStatements(clickHouse, guards.primaryKeyTables(), ingest, asking, standing, table)
                .run(reader.statement());
        return true;
    }

    private Statement read(Call call) throws IOException {
        var known = new HashMap<String, String>();
        if (!call.caller().inSession()) {
            call.queryParameters()
                    .forEach((name, value) -> known.put(name.substring(UrlParameters.QUERY_PARAMETER.length()), value));
        }
        Statement statement = call.payload().statement(known);
        while (statement instanceof Statement.Unresolved unresolved) {
            known.put(
                    unresolved.parameter(),
                    accounts.identifier(pinned(call).caller(), call.queryParameters(), unresolved.parameter()));
            statement = call.payload().statement(known);
        }
        return statement;
    }

    /** A plain view writes nothing until its source is inserted into, and that insert is refused. */
    private static boolean fillsAtOnce(Payload payload, Statement statement) {
        return payload.anyToken(statement, tokens -> tokens.isAny("POPULATE", "REFRESH", "PARALLEL"))
                || !payload.anyToken(
                        statement,
                        tokens -> tokens.is("CREATE")
                                && tokens.peek().is("MATERIALIZED")
                                && tokens.peek().peek().is("VIEW"));
    }
}
