package io.hapax.http;

import io.hapax.auth.Caller;
import io.hapax.auth.Logins;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.Credentials;
import io.hapax.clickhouse.UrlParameters;
import io.vertx.core.MultiMap;
import io.vertx.core.http.HttpMethod;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;

/**
 * A client's request, once its credentials have been read.
 *
 * @param queryParameters those of the URL and the form, named with {@code param_}
 */
record ClientRequest(Exchange exchange, Caller caller, RequestBody body, Map<String, String> queryParameters) {
    private static final Set<String> SESSION = Set.of("session_id", "session_timeout", "session_check");
    private static final Map<String, String> IDENTITY_HEADERS =
            Map.of("X-ClickHouse-Database", "database", "X-ClickHouse-Quota", "quota_key");

    /** Collects whatever in the request decides how ClickHouse treats its client. */
    static Caller callerOf(ClickHouse clickHouse, Exchange exchange, Credentials account) {
        UrlParameters parameters = exchange.parameters;
        MultiMap sent = exchange.request.headers();
        Map<String, String> identity = parameters.matching(IDENTITY_HEADERS::containsValue);
        IDENTITY_HEADERS.forEach((header, name) -> {
            if (sent.contains(header)) {
                identity.put(name, Logins.header(sent, header));
            }
        });
        identity.values().removeIf(String::isEmpty);
        var headers = new HashMap<>(Map.of("X-Forwarded-For", exchange.forwardedFor()));
        headers.compute("Origin", (name, absent) -> sent.get(name));
        Map<String, String> settings = parameters.settings();
        if (MultipartForm.isSentBy(exchange.request)) {
            settings.keySet().removeIf(MultipartForm::describesExternalTable);
        }
        Map<String, String> session =
                parameters.get("session_id").isPresent() ? parameters.matching(SESSION::contains) : Map.of();
        return new Caller(clickHouse, account, parameters.all("role"), identity, session, headers, settings, Map.of());
    }

    ClientRequest pinning(Map<String, String> pins) {
        return new ClientRequest(exchange, caller.pinning(pins), body, queryParameters);
    }

    boolean isPost() {
        return exchange.request.method().equals(HttpMethod.POST);
    }

    /** Sends the request on as it came, under the client's account. */
    void relay(Relay relay) throws IOException {
        relay.headers.addAll(caller.account().headers());
        body.relay(relay);
    }
}
