package io.hapax.auth;

import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.Credentials;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Request;
import io.hapax.rows.InsertFormat;
import io.hapax.sql.TableName;
import io.vertx.core.json.JsonArray;
import java.io.IOException;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;

/**
 * A client as ClickHouse would see it, so that the gateway can run queries in its name.
 *
 * @param identity the database and quota key, where the request names them
 * @param session the session's parameters; empty outside a session
 * @param pins settings that keep the client's own from changing the gateway's queries and their results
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

    /** The gateway's own setting: 1 lists an insert's duplicates in the response. */
    public static final String REPORT = "hapax_report";

    /** These vary between requests or would hide a query's result, and have no effect on inserted rows. */
    private static final Set<String> VOLATILE_SETTINGS =
            Set.of(REPORT, "log_comment", "insert_deduplication_token", "limit", "offset", "additional_result_filter");

    /** An account outside any session, under its profile's settings. */
    public static Caller of(ClickHouse clickHouse, Credentials account) {
        return new Caller(clickHouse, account, List.of(), Map.of(), Map.of(), Map.of(), Map.of(), Map.of());
    }

    public boolean inSession() {
        return !session.isEmpty();
    }

    public Caller with(Map<String, String> further) {
        return further.isEmpty() ? this : editing(copy -> copy.putAll(further));
    }

    public Caller pinning(Map<String, String> others) {
        return new Caller(clickHouse, account, roles, identity, session, headers, settings, others);
    }

    /** The same caller with only these of the request's settings. */
    public Caller keeping(String... names) {
        return editing(copy -> copy.keySet().retainAll(List.of(names)));
    }

    /** Equal for all requests that ClickHouse would treat alike, so that it can be a cache key. */
    public Caller withoutVolatileSettings() {
        return Collections.disjoint(VOLATILE_SETTINGS, settings.keySet())
                ? this
                : editing(copy -> copy.keySet().removeAll(VOLATILE_SETTINGS));
    }

    private Caller editing(Consumer<Map<String, String>> edit) {
        var copy = new LinkedHashMap<>(settings);
        edit.accept(copy);
        return new Caller(clickHouse, account, roles, identity, session, headers, copy, pins);
    }

    public Request request(String sql) {
        var sent = new LinkedHashMap<>(settings);
        // filter has no effect on an insert, and cannot be pinned, because its values add up.
        sent.remove("filter");
        sent.remove(InsertFormat.RELOAD);
        sent.remove(REPORT);
        return Request.of(sql)
                .as(account)
                .with("role", roles)
                .with(identity)
                .with(session)
                .with(sent)
                .with(pins)
                .headers(headers);
    }

    /** Runs a statement as this caller, and returns its result as TSV unless the statement names a format. */
    public String query(String sql) throws IOException {
        return clickHouse.text(withoutVolatileSettings().request(sql).header("X-ClickHouse-Format", "TSV"));
    }

    /** The names of the columns that a SELECT with this text after it gives. */
    public List<String> columnNames(String selected, Map<String, String> queryParameters) throws IOException {
        Request request = request("SELECT " + selected + " FORMAT JSONCompactEachRowWithNames")
                .with(queryParameters);
        String names = clickHouse.text(request).lines().findFirst().orElse("[]");
        return new JsonArray(names).stream().map(String::valueOf).toList();
    }

    /** Whether the table exists and the caller may know that. */
    public boolean sees(TableName table) throws IOException {
        return keeping().isTrue("EXISTS TABLE " + table.quoted());
    }

    boolean isTrue(String sql) throws IOException {
        return clickHouse
                .text(request(sql + " FORMAT TSV").with("dialect", "clickhouse"))
                .equals("1");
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
