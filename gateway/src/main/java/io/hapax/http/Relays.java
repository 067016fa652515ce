package io.hapax.http;

import io.hapax.auth.Accounts;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.cluster.Peers;
import io.hapax.tables.Tables;
import io.vertx.core.http.HttpMethod;
import java.io.IOException;
import java.util.Set;
import java.util.concurrent.CompletableFuture;

/** The ways in which a request is passed to ClickHouse. As an aftermath, it forgets what is known of tables. Thread-safe. */
record Relays(ClickHouse clickHouse, Tables guards, Accounts accounts, Bypasses bypasses) implements Relay.Aftermath {
    static final String OTHER_DIALECT = "the gateway reads only the dialect clickhouse; write in that";
    static final String HANDLER =
            "the gateway cannot see what the handler of its method and path writes; POST an INSERT to the path /";

    void unchanged(Call call) throws IOException {
        call.passOn(new Relay(clickHouse, call.exchange(), Relay.Aftermath.NONE));
    }

    /** For a request that may change tables or grants. */
    void changingTables(Call call) throws IOException {
        call.passOn(new Relay(clickHouse, call.exchange(), this));
    }

    /** While any table is guarded, ClickHouse itself keeps such a request from writing. */
    void readOnly(Call call, String reason) throws IOException {
        HttpMethod method = call.exchange().request.method();
        if (method.equals(HttpMethod.GET)
                || method.equals(HttpMethod.HEAD)
                || Set.of("1", "2").contains(call.caller().settings().getOrDefault("readonly", ""))) {
            unchanged(call);
        } else if (bypasses.confirmed().isEmpty()) {
            changingTables(call);
        } else if (accounts.isReadOnly(call.caller())) {
            unchanged(call);
        } else {
            ClickHouseException refusal = ErrorCode.QUERY_IS_PROHIBITED.because(
                    "while a table is guarded, this request may only read, because " + reason);
            call.passOn(new Relay(clickHouse, call.exchange(), Relay.Aftermath.NONE).readOnly(refusal));
        }
    }

    void forgetAnswers() {
        bypasses.feeds().forget();
        accounts.forget();
    }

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
