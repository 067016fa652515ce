package io.hapax.auth;

import io.hapax.clickhouse.Credentials;
import io.hapax.clickhouse.Request;
import io.hapax.http.Exchange;
import io.hapax.http.Form;
import io.hapax.http.Parameters;
import io.hapax.rows.InsertFormat;
import io.vertx.core.MultiMap;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;

/**
 * A client as ClickHouse would see it, so that the gateway can ask in its name.
 *
 * @param identity the database and quota key, where the request names them
 * @param session the session's parameters; empty outside a session
 * @param pins the settings that keep the client's own from changing the gateway's questions and their answers
 */
public record Caller(
        Credentials account,
        List<String> roles,
        Map<String, String> identity,
        Map<String, String> session,
        Map<String, String> headers,
        Map<String, String> settings,
        Map<String, String> pins) {
    private static final Set<String> SESSION = Set.of("session_id", "session_timeout", "session_check");

    /** These differ from one request to the next, or would hide the answer to a question, and mean nothing to rows. */
    private static final Set<String> NOISE =
            Set.of("log_comment", "insert_deduplication_token", "limit", "offset", "additional_result_filter");

    private static final Pattern OF_EXTERNAL_TABLE = Pattern.compile(".*_(structure|types|format|decompress)");

    public static Caller of(Exchange exchange, Credentials account) {
        Parameters parameters = exchange.parameters;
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
            settings.keySet().removeIf(Caller::describesExternalTable);
        }
        Map<String, String> session =
                parameters.get("session_id").isPresent() ? parameters.matching(SESSION::contains) : Map.of();
        return new Caller(account, parameters.all("role"), identity, session, headers, settings, Map.of());
    }

    public static boolean describesExternalTable(String parameter) {
        return OF_EXTERNAL_TABLE.matcher(parameter).matches();
    }

    public boolean inSession() {
        return !session.isEmpty();
    }

    public Caller with(Map<String, String> further) {
        var merged = new LinkedHashMap<>(settings);
        merged.putAll(further);
        return new Caller(account, roles, identity, session, headers, merged, pins);
    }

    public Caller pinning(Map<String, String> others) {
        return new Caller(account, roles, identity, session, headers, settings, others);
    }

    /** The account in its session, with only those of the request's settings. */
    public Caller keeping(String... names) {
        var kept = new LinkedHashMap<>(settings);
        kept.keySet().retainAll(List.of(names));
        return new Caller(account, roles, identity, session, headers, kept, pins);
    }

    /** The same for all requests that ClickHouse would treat alike. */
    public Caller withoutNoise() {
        var kept = new LinkedHashMap<>(settings);
        kept.keySet().removeAll(NOISE);
        return new Caller(account, roles, identity, session, headers, kept, pins);
    }

    public Request request(String sql) {
        var sent = new LinkedHashMap<>(settings);
        // It does nothing to an insert, and cannot be pinned, because its values add up.
        sent.remove("filter");
        sent.remove(InsertFormat.RELOAD);
        Request request = Request.of(sql)
                .as(account)
                .with("role", roles)
                .with(identity)
                .with(session)
                .with(sent)
                .with(pins);
        for (var header : headers.entrySet()) {
            request = request.header(header.getKey(), header.getValue());
        }
        return request;
    }
}
