package io.hapax.http;

import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Credentials;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.cluster.Peers;
import io.hapax.guard.GuardException;
import io.hapax.guard.Guarded;
import io.hapax.ingest.BufferBudget;
import io.hapax.ingest.Ingest;
import io.hapax.merge.StatementReader;
import io.hapax.sql.Destination;
import io.hapax.sql.Statement;
import io.hapax.sql.TableName;
import io.hapax.sql.Transfer;
import io.hapax.store.Guards;
import io.hapax.store.Route;
import io.vertx.core.http.HttpMethod;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;

/**
 * Decides what becomes of each request: it goes through a guard, is relayed, or is refused because its rows might
 * reach a guarded table unfiltered. One whose effect the gateway cannot tell is relayed read-only. Called on the
 * request's worker thread. Thread-safe.
 */
final class Dispatcher {
    private static final List<String> LEAVE_TABLES_ALONE =
            List.of("BACKUP", "KILL QUERY", "CREATE TEMPORARY", "DROP TEMPORARY", "SYSTEM FLUSH LOGS");

    private static final String PUT_CREATES_TABLE = "http_put_create_table_with_inferred_schema_if_not_exists";
    private static final String OTHER_DIALECT = "the gateway reads only the dialect clickhouse; write in that";
    private static final String HANDLER =
            "the gateway cannot see what the handler of its method and path writes; POST an INSERT to the path /";

    private final ClickHouse clickHouse;
    private final Guards guards;
    private final Ingest ingest;
    private final BufferBudget budget;
    private final Logins logins;
    private final Accounts accounts;
    private final Feeds feeds;
    private final Bypasses bypasses;
    private final PeerRequests peerRequests;
    private final Owners owners;
    private final Claims claims = new Claims();
    private final DetachedKeys detachedKeys = new DetachedKeys();

    Dispatcher(ClickHouse clickHouse, Guards guards, Ingest ingest, BufferBudget budget, Logins logins) {
        this.clickHouse = clickHouse;
        this.guards = guards;
        this.ingest = ingest;
        this.budget = budget;
        this.logins = logins;
        this.accounts = new Accounts(clickHouse);
        this.owners = new Owners(guards);
        this.feeds = new Feeds(clickHouse);
        this.bypasses = new Bypasses(guards, accounts, feeds);
        this.peerRequests = new PeerRequests(guards.peers(), ingest, budget);
        guards.peers().on(Peers.Change.TABLES, this::forgetAnswers);
    }

    void serve(Exchange exchange) {
        try {
            exchange.parameters = Parameters.of(exchange.request.uri());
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
        Caller caller = Caller.of(exchange, account);
        if (Form.isSentBy(exchange.request)) {
            // A form may fill a large temporary file, which is not for strangers to do.
            accounts.logIn(account);
        }
        payload.open();
        Map<String, String> queryParameters =
                exchange.parameters.matching(name -> name.startsWith(Parameters.QUERY_PARAMETER));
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
        if (endpoint instanceof Endpoint.Upload upload) {
            upload(pinned(call), upload);
        } else if (endpoint instanceof Endpoint.Handler) {
            handler(call, statement);
        } else if (call.exchange().parameters.namesOtherDialect()) {
            relayReadOnly(call, OTHER_DIALECT);
        } else if (statement instanceof Statement.Insert insert) {
            insert(pinned(call), insert);
        } else if (statement instanceof Statement.Unsure || !serveIfAboutPrimaryKeyTable(call)) {
            other(call, statement);
        }
    }

    /** For a request about which the gateway must ask ClickHouse in the client's name. */
    private Call pinned(Call call) throws IOException {
        return call.pinning(ingest.plainReply());
    }

    private void other(Call call, Statement statement) throws IOException {
        if (statement instanceof Statement.Read || statement instanceof Statement.SessionChange) {
            relay(call, Relay.Aftermath.NONE);
            return;
        }
        TableStatements.refuseIfUnsupported(call, guards.primaryKeyTables(), accounts);
        if (statement instanceof Statement.Unknown) {
            relayReadOnly(call, "it holds no statement that the gateway knows");
        } else if (statement instanceof Statement.Unfilterable hidden) {
            relayUnlessGuarded(call, hidden.destinations(), hidden.reason());
        } else if (statement instanceof Statement.Other other && other.transfer() != null) {
            transfer(call, other.transfer());
        } else if (statement instanceof Statement.Other other
                && !other.filled().isEmpty()
                && fillsAtOnce(call.payload(), other)) {
            relayUnlessGuarded(call, other.filled(), "it fills the table in a way that the gateway cannot check");
        } else {
            relay(call, call.payload().startsWithAny(LEAVE_TABLES_ALONE) ? Relay.Aftermath.NONE : new TablesChanged());
        }
    }

    private void relayUnlessGuarded(Call call, List<Destination> destinations, String reason) throws IOException {
        if (!bypasses.confirmed().isEmpty()) {
            Accounts.Standing standing = accounts.scope(pinned(call).caller());
            if (standing.hasOtherDialect()) {
                relayReadOnly(call, OTHER_DIALECT);
                return;
            }
            bypasses.refuseIfGuarded(call, destinations, standing.database(), reason);
        }
        relay(call, new TablesChanged());
    }

    private void transfer(Call sent, Transfer transfer) throws IOException {
        if (!sent.exchange().request.method().equals(HttpMethod.POST)
                || bypasses.confirmed().isEmpty()) {
            relay(sent, new TablesChanged());
            return;
        }
        Call call = pinned(sent);
        Accounts.Standing scope = accounts.scope(call.caller());
        if (scope.hasOtherDialect()) {
            relayReadOnly(call, OTHER_DIALECT);
            return;
        }
        List<TableName> guarded = bypasses.reachedBy(call, transfer, scope.database());
        // Only a table's owner can hold back all of its inserts.
        if (!guarded.isEmpty() && owners.forwardToOwner(call, guarded.get(0))) {
            return;
        }
        var transfers =
                new Transfers(clickHouse, guards, ingest.pauses(), detachedKeys, call, scope, new TablesChanged());
        if (guarded.isEmpty() || !transfers.serve(transfer, guarded)) {
            relay(call, new TablesChanged());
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
        relayReadOnly(call, HANDLER);
    }

    /** A path that names no table is some other handler's. */
    private void upload(Call call, Endpoint.Upload upload) throws IOException {
        Accounts.Standing standing = accounts.standing(call.caller());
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
            relay(call, Relay.Aftermath.NONE);
        } else {
            relayReadOnly(call, HANDLER);
        }
    }

    /** While any table is guarded, ClickHouse itself keeps such a request from writing. */
    private void relayReadOnly(Call call, String reason) throws IOException {
        HttpMethod method = call.exchange().request.method();
        if (method.equals(HttpMethod.GET)
                || method.equals(HttpMethod.HEAD)
                || Set.of("1", "2").contains(call.caller().settings().getOrDefault("readonly", ""))) {
            relay(call, Relay.Aftermath.NONE);
        } else if (bypasses.confirmed().isEmpty()) {
            relay(call, new TablesChanged());
        } else if (accounts.isReadOnly(call.caller())) {
            relay(call, Relay.Aftermath.NONE);
        } else {
            ClickHouseException refusal = ErrorCode.QUERY_IS_PROHIBITED.because(
                    "while a table is guarded, this request may only read, because " + reason);
            call.passOn(new Relay(clickHouse, call.exchange(), Relay.Aftermath.NONE).readOnly(refusal));
        }
    }

    private boolean serveIfAboutPrimaryKeyTable(Call call) throws IOException {
        StatementReader reader = call.payload().reader();
        Optional<Destination.Table> named = reader.table();
        if (named.isEmpty() || !(reader.creates() || mayBeGuarded(named.get()))) {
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

    /** As far as the name tells without asking for the current database. */
    private boolean mayBeGuarded(Destination.Table named) throws IOException {
        return guards.names().stream().anyMatch(any -> named.mayBe(any, any.database()));
    }

    private Statement read(Call call) throws IOException {
        var known = new HashMap<String, String>();
        if (!call.caller().inSession()) {
            call.queryParameters()
                    .forEach((name, value) -> known.put(name.substring(Parameters.QUERY_PARAMETER.length()), value));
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

    private void insert(Call call, Statement.Insert insert) throws IOException {
        Exchange exchange = call.exchange();
        Caller caller = call.caller().with(GuardedInsert.settingsOf(insert));
        Destination.Table named = insert.table();
        boolean likelyGuarded = mayBeGuarded(named);
        Accounts.Standing standing = likelyGuarded ? accounts.standing(caller) : accounts.scope(caller);
        if (standing.hasOtherDialect()) {
            relayReadOnly(call, OTHER_DIALECT);
            return;
        }
        if (named.database() == null && standing.temporaryTables().contains(named.table())) {
            relay(call, Relay.Aftermath.NONE);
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
            relay(call, Relay.Aftermath.NONE);
            return;
        }
        Route route = exchange.hold(guards.route(table));
        Optional<TableName> stored = guards.storedIn(table);
        if (stored.isPresent() && bypasses.enforced().contains(table)) {
            throw ErrorCode.QUERY_IS_PROHIBITED.because(
                    "only the gateway writes " + table + "; insert into " + stored.get());
        }
        Optional<Guarded> guard = route.guard();
        Optional<TableName> onShards = guards.shardTableOf(table);
        if (onShards.isEmpty()) {
            bypasses.refuseIfPassedOn(call, named, standing.database());
        }

        if (guard.isEmpty()) {
            relay(call, Relay.Aftermath.NONE);
            return;
        }
        Accounts.Standing whole = likelyGuarded ? standing : accounts.standing(caller);
        if (Bypasses.observes(guard.get()) && GuardedInsert.isInTheWayOf(guard.get(), ingest, caller, whole)) {
            relay(call, Relay.Aftermath.NONE);
            return;
        }
        if (!exchange.request.method().equals(HttpMethod.POST)) {
            throw ErrorCode.READONLY.because("an insert needs the method POST");
        }
        claims.claimQueryId(exchange, caller.account());
        new GuardedInsert(clickHouse, accounts, ingest, call, insert, guard.get(), route.primaryKey(), onShards)
                .run(whole);
    }

    private void relay(Call call, Relay.Aftermath aftermath) throws IOException {
        call.passOn(new Relay(clickHouse, call.exchange(), aftermath));
    }

    private void forgetAnswers() {
        feeds.forget();
        accounts.forget();
    }

    private final class TablesChanged implements Relay.Aftermath {
        @Override
        public void inThisGateway() {
            guards.tablesChanged();
            forgetAnswers();
        }

        @Override
        public CompletableFuture<?> inOthers() {
            return guards.peers().announce(Peers.Change.TABLES);
        }
    }
}
