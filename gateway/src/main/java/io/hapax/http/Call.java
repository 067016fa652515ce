package io.hapax.http;

import io.hapax.auth.Caller;
import io.hapax.auth.Logins;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.Credentials;
import io.hapax.clickhouse.UrlParameters;
import io.vertx.core.MultiMap;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * A request whose login has been read.
 *
 * @param queryParameters those of the URL and the form, named with {@code param_}
 */
record Call(Exchange exchange, Caller caller, Payload payload, Map<String, String> queryParameters) {
    private static final Set<String> SESSION = Set.of("session_id", "session_timeout", "session_check");

    Call pinning(Map<String, String> pins) {
        return new Call(exchange, caller.pinning(pins), payload, queryParameters);
    }

    /** Sends the request on as it came, under the account that it logged in to. */
    void passOn(Relay relay) throws IOException {
        relay.headers().addAll(caller.account().headers());
        payload.relay(relay);
    }

    /** Reads from the request whatever decides how ClickHouse treats its client. */
    static Caller callerOf(ClickHouse clickHouse, Exchange exchange, Credentials account) {
        UrlParameters parameters = exchange.parameters;
        MultiMap sent = exchange.request.headers();
        Map<String, String> identity = parameters.matching(name -> name.equals("database") || name.equals("quota_key"));
        Map.of("X-ClickHouse-Database", "database", "X-ClickHouse-Quota", "quota_key")
                .forEach((header, name) -> {
                    if (sent.contains(header)) {
                        identity.put(name, Logins.header(sent, header));
                    }
                });
        identity.values().removeIf(String::isEmpty);
        var headers = new HashMap<String, String>();
        headers.put("X-Forwarded-For", exchange.forwardedFor());
        Optional.ofNullable(sent.get("Origin")).ifPresent(origin -> headers.put("Origin", origin));
        Map<String, String> settings = parameters.settings();
        if (Form.isSentBy(exchange.request)) {
            settings.keySet().removeIf(Form::describesExternalTable);
        }
        Map<String, String> session =
                parameters.get("session_id").isPresent() ? parameters.matching(SESSION::contains) : Map.of();
        return new Caller(clickHouse, account, parameters.all("role"), identity, session, headers, settings, Map.of());
    }
}
