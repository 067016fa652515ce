package io.hapax.auth;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Credentials;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Reply;
import io.hapax.clickhouse.Request;
import io.hapax.clickhouse.TtlCache;
import io.hapax.ingest.Ingest;
import io.hapax.sql.TableName;
import io.vertx.core.MultiMap;
import io.vertx.core.json.JsonArray;
import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/**
 * Asks ClickHouse about a client, under the client's own credentials, and caches the answers for a few seconds. A
 * session is asked each time, since any statement may change it. Thread-safe.
 */
public final class Accounts {
    public static final Duration TTL = Duration.ofSeconds(3);

    /** The settings are read in the outer query, because a subquery runs under some of its own. */
    private static final String CONTEXT =
            "SELECT currentDatabase(), toString(currentRoles()), groupArray(name), groupArray(value), %s"
                    + " FROM system.settings WHERE changed FORMAT JSONCompactEachRow";

    /** Reads no table, so an account's limits on reading cannot fail an insert that is only relayed. */
    private static final String SCOPE =
            "SELECT currentDatabase(), '', ['dialect'], [toString(getSetting('dialect'))], %s FORMAT JSONCompactEachRow";

    private static final String TEMPORARY_TABLES = "(SELECT groupArray(name) FROM system.tables WHERE database = '')";

    /** The headers of an empty insert's reply that hold for any other insert of the same client. */
    private static final Pattern REUSABLE_HEADER =
            Pattern.compile("(?i)Content-Type|Access-Control-.*|X-ClickHouse-(Server-Display-Name|Timezone)");

    private final TtlCache<Credentials, String> logins = new TtlCache<>(TTL);
    private final TtlCache<TableName, Boolean> existing = new TtlCache<>(TTL);
    private final TtlCache<List<Object>, ClientContext> contexts = new TtlCache<>(TTL);
    private final TtlCache<Caller, Boolean> readOnly = new TtlCache<>(TTL);
    private final TtlCache<List<Object>, MultiMap> insertChecks = new TtlCache<>(TTL);

    /** Throws ClickHouse's own error for a wrong password. */
    public void logIn(Caller caller) throws IOException {
        logins.get(
                caller.account(),
                () -> Caller.of(caller.clickHouse(), caller.account()).query("SELECT 1"));
    }

    /** Throws ClickHouse's own error for a wrong password, or for a setting that is unknown or that the client may not change. */
    public ClientContext context(Caller caller) throws IOException {
        return context(caller.withoutVolatileSettings(), CONTEXT);
    }

    /** The part of {@link #context} that tells which table a name means: the database, temporary tables and dialect. */
    public ClientContext scope(Caller caller) throws IOException {
        return context(caller.keeping("database", "profile"), SCOPE);
    }

    private ClientContext context(Caller caller, String sql) throws IOException {
        return caller.inSession() ? read(caller, sql) : contexts.get(List.of(caller, sql), () -> read(caller, sql));
    }

    private static ClientContext read(Caller caller, String sql) throws IOException {
        try {
            return read(caller, sql, Map.of());
        } catch (ClickHouseException e) {
            // Another dialect's parser rejects the query, or is not enabled.
            if (!e.is(ErrorCode.BAD_ARGUMENTS, ErrorCode.SYNTAX_ERROR, ErrorCode.SUPPORT_IS_DISABLED)) {
                throw e;
            }
            ClientContext pinned = read(caller, sql, Map.of("dialect", "clickhouse"));
            return new ClientContext(
                    pinned.database(), pinned.roles(), Map.of("dialect", ""), pinned.temporaryTables());
        }
    }

    private static ClientContext read(Caller caller, String sql, Map<String, String> dialect) throws IOException {
        // The result must show the client's format settings, so they cannot be pinned.
        var pins = new HashMap<>(caller.pins());
        pins.keySet().removeAll(List.of("format", "input_format"));
        if (caller.settings().containsKey("format")) {
            pins.put("output_format", "JSONCompactEachRow");
        }
        Request request = caller.pinning(pins)
                .request(sql.formatted(caller.inSession() ? TEMPORARY_TABLES : "[]"))
                .header("X-ClickHouse-Format", "JSONCompactEachRow")
                .with(dialect)
                .with(Map.of("use_query_cache", "0", "offset", "0"));
        String answer = caller.clickHouse().text(request);
        if (!answer.startsWith("[")) {
            throw ErrorCode.QUERY_IS_PROHIBITED.because(
                    "the account's settings hide the result of a query on system.settings");
        }
        var row = new JsonArray(answer.lines().findFirst().orElseThrow());
        // system.settings omits custom settings, and those that the request sets to the value they had.
        var settings = new HashMap<>(caller.settings());
        JsonArray names = row.getJsonArray(2);
        for (int index = 0; index < names.size(); index++) {
            settings.put(names.getString(index), row.getJsonArray(3).getString(index));
        }
        List<String> temporary =
                row.getJsonArray(4).stream().map(String::valueOf).toList();
        return new ClientContext(row.getString(0), row.getString(1), Map.copyOf(settings), temporary);
    }

    /** Whether the profile or session is read-only, in which case a request may not set {@code readonly} itself. */
    public boolean isReadOnly(Caller caller) throws IOException {
        Caller bare = caller.keeping();
        return caller.inSession() ? askReadOnly(bare) : readOnly.get(bare, () -> askReadOnly(bare));
    }

    private static boolean askReadOnly(Caller caller) throws IOException {
        try {
            return caller.isTrue("SELECT getSetting('readonly') > 0");
        } catch (ClickHouseException e) {
            // A handler may log in by itself, so the request is still worth sending.
            return e.is(ErrorCode.READONLY);
        }
    }

    /**
     * Throws ClickHouse's own error unless the client could insert there. The test is an empty insert, which covers
     * column grants, views' grants, read-only mode and quotas alike.
     *
     * @param target the table and its column list, as SQL
     * @param isView whether it is a primary-key table, which ClickHouse takes for a view and refuses after those checks
     * @return headers for the reply, not to be changed
     */
    public MultiMap checkInsert(Caller caller, ClientContext context, String target, boolean isView)
            throws IOException {
        var key =
                List.of(caller.account(), caller.roles(), caller.identity(), caller.headers(), context, target, isView);
        return insertChecks.get(key, () -> {
            try {
                return insertNothing(caller.withoutVolatileSettings(), target);
            } catch (ClickHouseException e) {
                if (!isView || !e.is(ErrorCode.NOT_IMPLEMENTED)) {
                    throw e;
                }
                return reusableHeaders(caller, caller.withoutVolatileSettings().request("SELECT 1"));
            }
        });
    }

    private static MultiMap insertNothing(Caller caller, String target) throws IOException {
        Request empty =
                caller.request("INSERT INTO " + target + " FORMAT Native").body(out -> {});
        try {
            return reusableHeaders(caller, empty.with("async_insert", "0"));
        } catch (ClickHouseException e) {
            if (!e.is(ErrorCode.SETTING_CONSTRAINT_VIOLATION)) {
                throw e;
            }
            return reusableHeaders(caller, empty);
        }
    }

    /** Checks the table behind a Distributed one. As in ClickHouse, that happens only on a server that has it. */
    public void checkShardInsert(Caller caller, ClientContext context, TableName table, String columns)
            throws IOException {
        Caller service = Caller.of(caller.clickHouse(), caller.clickHouse().account());
        if (existing.get(table, () -> Ingest.asService(() -> service.sees(table)))) {
            checkInsert(caller, context, table.quoted() + columns, false);
        }
    }

    private static MultiMap reusableHeaders(Caller caller, Request request) throws IOException {
        try (Reply reply = caller.clickHouse().send(request)) {
            reply.body().readAllBytes();
            MultiMap reusable = MultiMap.caseInsensitiveMultiMap();
            reply.headers().forEach((name, value) -> {
                if (REUSABLE_HEADER.matcher(name).matches()) {
                    reusable.add(name, value);
                }
            });
            return reusable;
        }
    }

    /** To be called when grants or tables may have changed. */
    public void invalidate() {
        List.of(existing, contexts, readOnly, insertChecks).forEach(TtlCache::clear);
    }
}
