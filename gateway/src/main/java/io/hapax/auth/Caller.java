package io.hapax.auth;

import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.Credentials;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Request;
import io.hapax.rows.InsertFormat;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * A client as ClickHouse would see it, so that the gateway can ask in its name.
 *
 * @param identity the database and quota key, where the request names them
 * @param session the session's parameters; empty outside a session
 * @param pins the settings that keep the client's own from changing the gateway's questions and their answers
 */
public record Caller(
        ClickHouse clickHouse,
        Credentials account,
        List<String> roles,
        Map<String, String> identity,
        Map<String, String> session,
        Map<String, String> headers,
        Map<String, String> settings,
        Map<String, String> pins) {

    /** These differ from one request to the next, or would hide the answer to a question, and mean nothing to rows. */
    private static final Set<String> NOISE =
            Set.of("log_comment", "insert_deduplication_token", "limit", "offset", "additional_result_filter");

    /** An account outside any session, under its profile's settings. */
    public static Caller of(ClickHouse clickHouse, Credentials account) {
        return new Caller(clickHouse, account, List.of(), Map.of(), Map.of(), Map.of(), Map.of(), Map.of());
    }

    public boolean inSession() {
        return !session.isEmpty();
    }

    public Caller with(Map<String, String> further) {
        var merged = new LinkedHashMap<>(settings);
        merged.putAll(further);
        return new Caller(clickHouse, account, roles, identity, session, headers, merged, pins);
    }

    public Caller pinning(Map<String, String> others) {
        return new Caller(clickHouse, account, roles, identity, session, headers, settings, others);
    }

    /** The account in its session, with only those of the request's settings. */
    public Caller keeping(String... names) {
        var kept = new LinkedHashMap<>(settings);
        kept.keySet().retainAll(List.of(names));
        return new Caller(clickHouse, account, roles, identity, session, headers, kept, pins);
    }

    /** The same for all requests that ClickHouse would treat alike. */
    public Caller withoutNoise() {
        var kept = new LinkedHashMap<>(settings);
        kept.keySet().removeAll(NOISE);
        return new Caller(clickHouse, account, roles, identity, session, headers, kept, pins);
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

    /** Runs a statement as this caller, and returns its result as TSV unless the statement names a format. */
    public String query(String sql) throws IOException {
        return clickHouse.text(withoutNoise().request(sql).header("X-ClickHouse-Format", "TSV"));
    }

    /** Whether the caller has a grant such as {@code SELECT ON system.parts}. */
    public boolean holds(String grant) throws IOException {
        return query("CHECK GRANT " + grant).equals("1");
    }

    public boolean holds(String privilege, TableName table) throws IOException {
        return holds(privilege + " ON " + table.quoted());
    }

    public void require(String privilege, TableName table) throws IOException {
        if (!holds(privilege, table)) {
            throw ErrorCode.ACCESS_DENIED.because("the statement needs the grant " + privilege + " ON " + table);
        }
    }
}
