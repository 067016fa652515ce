package io.hapax.http;

import io.hapax.auth.Accounts;
import io.hapax.auth.Caller;
import io.hapax.auth.ClientContext;
import io.hapax.auth.Logins;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.Credentials;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.UrlParameters;
import io.hapax.cluster.Peer;
import io.hapax.cluster.PeerCalls;
import io.hapax.cluster.Peers;
import io.hapax.ingest.BufferBudget;
import io.hapax.ingest.Ingest;
import io.hapax.ingest.InputBuffer;
import io.hapax.ingest.Insert;
import io.hapax.ingest.InsertSettings;
import io.hapax.sql.Destination;
import io.hapax.sql.Statement;
import io.hapax.sql.TableName;
import io.hapax.sql.Transfer;
import io.hapax.tables.Tables;
import io.hapax.upsert.ddl.StatementReader;
import io.vertx.core.MultiMap;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;

/**
 * Decides whether a request goes through a guard, is relayed, or is refused because its rows might bypass a guard. A
 * request with an unknown effect is relayed read-only. Called on the request's worker thread. Thread-safe.
 */
final class Dispatcher {
    private static final List<String> CHANGING_NO_TABLE =
            List.of("BACKUP", "KILL QUERY", "CREATE TEMPORARY", "DROP TEMPORARY", "SYSTEM FLUSH LOGS");

    private final ClickHouse clickHouse;
    private final Tables tables;
    private final Ingest ingest;
    private final BufferBudget budget;
    private final Logins logins;
    private final Accounts accounts = new Accounts();
    private final Relays relays;
    private final InsertRouter inserts;
    private final BypassCheck bypasses;
    private final SessionLocks locks = new SessionLocks();
    private final DetachedKeys detachedKeys = new DetachedKeys();

    Dispatcher(ClickHouse clickHouse, Tables tables, Ingest ingest, BufferBudget budget, Logins logins) {
        this.clickHouse = clickHouse;
        this.tables = tables;
        this.ingest = ingest;
        this.budget = budget;
        this.logins = logins;
        this.bypasses = new BypassCheck(tables, accounts, new WritePathGraph(clickHouse));
        this.relays = new Relays(tables, accounts, bypasses);
        this.inserts = new InsertRouter(tables, ingest, accounts, bypasses, relays, locks);
        tables.peers().on(Peers.Change.TABLES, relays::invalidateCaches);
    }

    void serve(Exchange exchange) {
        try {
            exchange.parameters = UrlParameters.of(exchange.request.uri());
            if (exchange.isPeerCall()) {
                servePeer(exchange);
                return;
            }
            Endpoint endpoint = Endpoint.of(exchange);
            if (endpoint instanceof Endpoint.Page) {
                var relay = new Relay(clickHouse, exchange);
                relay.headers.remove("Content-Length");
                exchange.body.close();
                relay.send(out -> {});
                return;
            }
            try (var body = new RequestBody(exchange, budget)) {
                dispatch(open(exchange, body), endpoint);
            }
        } catch (IOException | RuntimeException | Error e) {
            exchange.fail(e);
        }
    }

    private void servePeer(Exchange exchange) throws IOException {
        Peer peer = tables.peers().authenticate(Objects.requireNonNullElse(exchange.request.getHeader(Peer.TOKEN), ""));
        byte[] answer = new PeerCalls(tables.peers(), (guard, shape, sizeBytes) -> {
                    var insert = new Insert(guard, guard.arrive(), shape.columns(), ingest.settingsOf(shape), null);
                    var rows = new InputBuffer(budget, exchange.body, exchange.body);
                    rows.expect(sizeBytes);
                    return ingest.store(insert, shape.name(), rows);
                })
                .answer(exchange.body);
        exchange.succeed(MultiMap.caseInsensitiveMultiMap().add(Peer.TOKEN, peer.token()), answer);
    }

    private ClientRequest open(Exchange exchange, RequestBody body) throws IOException {
        Credentials account = logins.of(exchange.request.headers(), exchange.parameters, exchange.clientAddress());
        locks.lockSession(exchange, account);
        Caller caller = ClientRequest.callerOf(clickHouse, exchange, account);
        if (MultipartForm.isSentBy(exchange.request)) {
            // A form may fill a large temporary file, so the client is authenticated first.
            accounts.logIn(caller);
        }
        body.open();
        Map<String, String> queryParameters =
                exchange.parameters.matching(name -> name.startsWith(UrlParameters.QUERY_PARAMETER));
        body.form().addQueryParameters(queryParameters);
        return new ClientRequest(exchange, caller, body, queryParameters);
    }

    private void dispatch(ClientRequest request, Endpoint endpoint) throws IOException {
        Statement statement = endpoint instanceof Endpoint.Upload ? new Statement.Unknown() : read(request);
        if (logins.isForEmbeddedEngine()) {
            EmbeddedRestrictions.enforce(request, statement);
        }
        if (statement instanceof Statement.Unsure unsure
                && (logins.isForEmbeddedEngine() || (endpoint instanceof Endpoint.Query && bypasses.isActive()))) {
            throw ErrorCode.SYNTAX_ERROR.because("cannot tell which table the statement writes to: " + unsure.reason());
        }
        if (endpoint instanceof Endpoint.Handler) {
            handler(request, statement);
            return;
        }
        Optional<String> unknown = unknownSetting(request, statement);
        if (unknown.isPresent()) {
            relays.readOnly(
                    request,
                    "the gateway does not know what the setting " + unknown.get()
                            + " does; leave it out, or upgrade the gateway");
        } else if (endpoint instanceof Endpoint.Upload upload) {
            inserts.upload(pinned(request), upload);
        } else if (request.exchange().parameters.namesOtherDialect()) {
            relays.readOnly(request, Relays.OTHER_DIALECT);
        } else if (statement instanceof Statement.Insert insert) {
            inserts.insert(pinned(request), insert);
        } else if (statement instanceof Statement.Unsure || !serveIfAboutPrimaryKeyTable(request)) {
            other(request, statement);
        }
    }

    /** A later release's setting might send the rows to another table than the statement names. */
    private Optional<String> unknownSetting(ClientRequest request, Statement statement) throws IOException {
        if (statement instanceof Statement.Read || statement instanceof Statement.SessionChange) {
            return Optional.empty();
        }
        Caller caller = statement instanceof Statement.Insert insert
                ? request.caller().with(insert.allSettings())
                : request.caller();
        for (String name : caller.settings().keySet()) {
            if (!InsertSettings.isAccountedFor(name) && !name.equals(Caller.REPORT)) {
                // Looking up a name costs a query, so the client is authenticated first.
                accounts.logIn(caller);
                if (!ingest.isCustomSetting(name)) {
                    return Optional.of(name);
                }
            }
        }
        return Optional.empty();
    }

    /** Prepares a request for queries that the gateway runs in the client's name. */
    private ClientRequest pinned(ClientRequest request) throws IOException {
        return request.pinning(ingest.plainReply());
    }

    private void other(ClientRequest request, Statement statement) throws IOException {
        if (statement instanceof Statement.Read || statement instanceof Statement.SessionChange) {
            relays.unchanged(request);
            return;
        }
        new UnsupportedUses(request, tables.primaryKeyTables(), accounts).check();
        if (statement instanceof Statement.Unknown) {
            relays.readOnly(request, "it holds no statement that the gateway knows");
        } else if (statement instanceof Statement.Unfilterable hidden) {
            relayUnlessGuarded(request, hidden.destinations(), hidden.reason());
        } else if (statement instanceof Statement.Other other && other.transfer() != null) {
            transfer(request, other.transfer());
        } else if (statement instanceof Statement.Other other
                && !other.filled().isEmpty()
                && fillsAtOnce(request.body(), other)) {
            relayUnlessGuarded(request, other.filled(), "it fills the table in a way that the gateway cannot check");
        } else if (request.body().startsWithAny(CHANGING_NO_TABLE)) {
            relays.unchanged(request);
        } else {
            relays.changingTables(request);
        }
    }

    private void relayUnlessGuarded(ClientRequest request, List<Destination> destinations, String reason)
            throws IOException {
        if (bypasses.isActive()) {
            ClientContext context = accounts.scope(pinned(request).caller());
            if (context.hasOtherDialect()) {
                relays.readOnly(request, Relays.OTHER_DIALECT);
                return;
            }
            bypasses.refuseIfGuarded(request.caller(), destinations, context.database(), reason);
        }
        relays.changingTables(request);
    }

    private void transfer(ClientRequest sent, Transfer transfer) throws IOException {
        if (!sent.isPost() || !bypasses.isActive()) {
            relays.changingTables(sent);
            return;
        }
        ClientRequest request = pinned(sent);
        ClientContext scope = accounts.scope(request.caller());
        if (scope.hasOtherDialect()) {
            relays.readOnly(request, Relays.OTHER_DIALECT);
            return;
        }
        List<TableName> guarded = bypasses.reachedBy(request.caller(), transfer, scope.database());
        // Only a table's owner can pause all of its inserts.
        if (!guarded.isEmpty() && relays.toOwner(request, guarded.get(0))) {
            return;
        }
        var check = new TransferCheck(tables, ingest.pauses(), detachedKeys, request, scope, relays);
        if (guarded.isEmpty() || !check.serve(transfer, guarded)) {
            relays.changingTables(request);
        }
    }

    private void handler(ClientRequest request, Statement statement) throws IOException {
        if (statement instanceof Statement.Insert insert && bypasses.isActive()) {
            accounts.logIn(request.caller());
            var anywhere = new Destination.Matching(
                    insert.table().database(), insert.table().table());
            bypasses.refuseIfGuarded(request.caller(), List.of(anywhere), "", "it is not sent by POST to the path /");
        }
        relays.readOnly(request, Relays.HANDLER);
    }

    private boolean serveIfAboutPrimaryKeyTable(ClientRequest request) throws IOException {
        StatementReader reader = request.body().reader();
        Optional<Destination.Table> named = reader.table();
        if (named.isEmpty() || !(reader.creates() || bypasses.mayBeGuarded(named.get()))) {
            return false;
        }
        ClientRequest pinned = pinned(request);
        ClientContext context = accounts.context(pinned.caller());
        TableName table = named.get().resolve(context.database());
        boolean temporary = context.isTemporary(named.get());
        if (!reader.creates()
                && (temporary || tables.primaryKeyTables().find(table).isEmpty())) {
            return false;
        }
        if (relays.toOwner(request, table)
                || (reader.creates()
                        && relays.toPeer(
                                request, tables.peers().ddlCoordinatorOf(table, request.exchange().request)))) {
            return true;
        }
        if (!reader.creates()) {
            request.exchange().hold(tables.route(table));
        }
        new TableStatements(clickHouse, tables.primaryKeyTables(), ingest, pinned, context, table)
                .run(reader.statement());
        return true;
    }

    private Statement read(ClientRequest request) throws IOException {
        var known = new HashMap<String, String>();
        if (!request.caller().inSession()) {
            request.queryParameters()
                    .forEach((name, value) -> known.put(name.substring(UrlParameters.QUERY_PARAMETER.length()), value));
        }
        Statement statement = request.body().statement(known);
        while (statement instanceof Statement.Unresolved unresolved) {
            // ClickHouse is asked, because a session's value overrides the request's.
            String alias = "1 AS {" + unresolved.parameter() + ":Identifier}";
            known.put(
                    unresolved.parameter(),
                    pinned(request)
                            .caller()
                            .columnNames(alias, request.queryParameters())
                            .get(0));
            statement = request.body().statement(known);
        }
        return statement;
    }

    /** A plain materialized view writes nothing until its source gets an insert, and that insert is refused. */
    private static boolean fillsAtOnce(RequestBody body, Statement statement) {
        return body.anyToken(statement, tokens -> tokens.isAny("POPULATE", "REFRESH", "PARALLEL"))
                || !body.anyToken(
                        statement,
                        tokens -> tokens.is("CREATE")
                                && tokens.peek().is("MATERIALIZED")
                                && tokens.peek().peek().is("VIEW"));
    }
}
