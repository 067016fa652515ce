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
import java.util.regex.Pattern;

/**
 * Decides what becomes of each request: it goes through a guard, is relayed, or is refused because its rows might
 * reach a guarded table unfiltered. Called on the request's worker thread. Thread-safe.
 */
final class Dispatcher {
    /** ClickHouse serves these to anyone, and runs no statement for them. */
    private static final Pattern PUBLIC_PAGE =
            Pattern.compile("/(ping|replicas_status|play|dashboard|binary|merges|js/[\\w.-]+|favicon\\.ico)?");

    /** What another path does with a statement is up to the server's configuration. */
    private static final Set<String> QUERY_PATHS = Set.of("", "/", "/query");

    private final ClickHouse clickHouse;
    private final Guards guards;
    private final Ingest ingest;
    private final BufferBudget budget;
    private final Logins logins;
    private final Accounts accounts;
    private final Feeds feeds;
    private final Prohibitions prohibitions;
    private final PeerRequests peerRequests;
    private final Owners owners;
    private final Claims claims = new Claims();

    Dispatcher(ClickHouse clickHouse, Guards guards, Ingest ingest, BufferBudget budget, Logins logins) {
        this.clickHouse = clickHouse;
        this.guards = guards;
        this.ingest = ingest;
        this.budget = budget;
        this.logins = logins;
        this.accounts = new Accounts(clickHouse);
        this.prohibitions = new Prohibitions(guards, logins.isForEmbeddedEngine());
        this.owners = new Owners(guards);
        this.feeds = new Feeds(clickHouse);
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
            if (isPublic(exchange)) {
                var relay = new Relay(clickHouse, exchange, Relay.Aftermath.NONE);
                relay.headers().remove("Content-Length");
                exchange.body.close();
                relay.send(out -> {});
                return;
            }
            try (var payload = new Payload(exchange, budget)) {
                dispatch(open(exchange, payload));
            }
        } catch (IOException | RuntimeException | Error e) {
            exchange.fail(e);
        }
    }

    private static boolean isPublic(Exchange exchange) {
        HttpMethod method = exchange.request.method();
        boolean reads = method.equals(HttpMethod.GET) || method.equals(HttpMethod.HEAD);
        return method.equals(HttpMethod.OPTIONS)
                || (reads
                        && PUBLIC_PAGE.matcher(exchange.request.path()).matches()
                        && (exchange.request.path().equals("/")
                                ? exchange.request.query() == null
                                : exchange.parameters.get("query").isEmpty()));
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

    private void dispatch(Call call) throws IOException {
        Statement statement = read(call);
        prohibitions.enforce(call, statement);
        if (statement instanceof Statement.Insert insert) {
            insert(call, insert);
            return;
        }
        if (statement instanceof Statement.Unsure unsure) {
            throw ErrorCode.SYNTAX_ERROR.because("cannot tell which table the statement writes to: " + unsure.reason());
        }
        if (serveIfAboutPrimaryKeyTable(call)) {
            return;
        }
        if (statement instanceof Statement.Unfilterable hidden) {
            refuseIfGuarded(call, hidden.destinations(), hidden.reason());
        } else if (statement instanceof Statement.Other other
                && !other.filled().isEmpty()
                && fillsAtOnce(call.payload(), other)) {
            refuseIfGuarded(call, other.filled(), "it fills the table without an INSERT; release the guard first");
        }
        boolean harmless = statement instanceof Statement.Read || statement instanceof Statement.SessionChange;
        relay(call, harmless ? Relay.Aftermath.NONE : new TablesChanged());
    }

    private boolean serveIfAboutPrimaryKeyTable(Call call) throws IOException {
        StatementReader reader = call.payload().reader();
        Optional<Destination.Table> named = reader.table();
        if (named.isEmpty()
                || !(reader.creates()
                        || guards.names().stream()
                                .anyMatch(any -> any.table().equals(named.get().table())))) {
            return false;
        }
        Accounts.Standing standing = accounts.standing(call.caller());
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
        new TableStatements(clickHouse, guards.primaryKeyTables(), ingest, call, standing, table)
                .run(reader.statement());
        return true;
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
                    accounts.identifier(call.caller(), call.queryParameters(), unresolved.parameter()));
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

    private void refuseIfGuarded(Call call, List<Destination> destinations, String reason) throws IOException {
        guards.confirmList();
        Set<TableName> guarded = guards.names();
        if (guarded.isEmpty()) {
            return;
        }
        String database = accounts.standing(call.caller()).database();
        for (Destination destination : destinations) {
            List<TableName> reached = Feeds.among(guarded, destination, database);
            if (!reached.isEmpty()) {
                throw unfiltered(reached.get(0), reason);
            }
            refuseIfPassedOn(call, destination, database);
        }
    }

    private void refuseIfPassedOn(Call call, Destination destination, String database) throws IOException {
        Optional<TableName> behind = feeds.guardedBehind(destination, database, guards.names());
        if (behind.isPresent()) {
            // Which tables are guarded is not for strangers to learn.
            accounts.logIn(call.caller().account());
            throw unfiltered(
                    behind.get(),
                    "its target passes rows on to that table, through a view or its engine; insert into the guarded table itself");
        }
    }

    private static ClickHouseException unfiltered(TableName guarded, String reason) {
        return ErrorCode.QUERY_IS_PROHIBITED.because(
                "this statement could put duplicates into the guarded table " + guarded + ": " + reason);
    }

    private void insert(Call call, Statement.Insert insert) throws IOException {
        Exchange exchange = call.exchange();
        Caller caller = call.caller().with(GuardedInsert.settingsOf(insert));
        Destination.Table named = insert.table();
        if (!QUERY_PATHS.contains(exchange.request.path())) {
            var anywhere = new Destination.Matching(named.database(), named.table());
            refuseIfGuarded(call, List.of(anywhere), "it is sent to a path other than /");
        }
        String database = named.database() != null
                ? named.database()
                : caller.inSession() ? null : caller.identity().get("database");
        Accounts.Standing standing = null;
        if (database == null) {
            standing = accounts.standing(caller);
            database = standing.database();
            if (standing.temporaryTables().contains(named.table())) {
                relay(call, Relay.Aftermath.NONE);
                return;
            }
        }
        TableName table = named.resolve(database);
        try {
            guards.confirm(table);
            // A session may be on a replica that the owner does not use, so its rows go there as batches.
            boolean asBatches =
                    caller.inSession() && guards.primaryKeyTables().find(table).isEmpty();
            if (!asBatches && owners.forwardToOwner(call, table)) {
                return;
            }
        } catch (GuardException unwell) {
            // How a table fares is not for strangers to learn.
            accounts.logIn(caller.account());
            throw unwell;
        }
        Route route = exchange.hold(guards.route(table));
        Optional<TableName> stored = guards.storedIn(table);
        if (stored.isPresent()) {
            accounts.logIn(caller.account());
            throw ErrorCode.QUERY_IS_PROHIBITED.because(
                    "only the gateway writes " + table + "; insert into " + stored.get());
        }
        Optional<Guarded> guard = route.guard();
        Optional<TableName> onShards = guards.shardTableOf(table);
        if (onShards.isEmpty()) {
            refuseIfPassedOn(call, named, database);
        }

        if (guard.isEmpty()) {
            relay(call, Relay.Aftermath.NONE);
            return;
        }
        if (!exchange.request.method().equals(HttpMethod.POST)) {
            throw ErrorCode.READONLY.because("an insert needs the method POST");
        }
        claims.claimQueryId(exchange, caller.account());
        new GuardedInsert(clickHouse, accounts, ingest, call, insert, guard.get(), route.primaryKey(), onShards)
                .run(standing == null ? accounts.standing(caller) : standing);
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
