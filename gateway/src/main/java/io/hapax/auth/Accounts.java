package io.hapax.auth;

import io.hapax.clickhouse.ClickHouse;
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
import java.util.stream.Stream;
import org.apache.commons.io.function.IOSupplier;

/**
 * Asks ClickHouse about a client, under the client's own credentials. Answers are reused for a few seconds, except
 * that a session, which any statement may change, is asked each time. Thread-safe.
 */
public final class Accounts {
    public static final Duration LIFETIME = Duration.ofSeconds(3);

    /** The settings are read in the outer query, because a subquery runs under some of its own. */
    private static final String STANDING =
            "SELECT currentDatabase(), toString(currentRoles()), groupArray(name), groupArray(value), %s"
                    + " FROM system.settings WHERE changed FORMAT JSONCompactEachRow";

    /** It reads no table, so an account's limits on reading cannot fail an insert that is only relayed. */
    private static final String SCOPE =
            "SELECT currentDatabase(), '', ['dialect'], [toString(getSetting('dialect'))], %s FORMAT JSONCompactEachRow";

    private static final String TEMPORARY_TABLES = "(SELECT groupArray(name) FROM system.tables WHERE database = '')";

    /** The headers of an empty insert's reply that hold for any other insert of the same client. */
    private static final Pattern LASTING_HEADER =
            Pattern.compile("(?i)Content-Type|Access-Control-.*|X-ClickHouse-(Server-Display-Name|Timezone)");

    private final ClickHouse clickHouse;
    private final TtlCache<Credentials, String> logins = new TtlCache<>(LIFETIME);
    private final TtlCache<TableName, String> tables = new TtlCache<>(LIFETIME);
    private final TtlCache<Caller, Standing> standings = new TtlCache<>(LIFETIME);
    private final TtlCache<Caller, Standing> scopes = new TtlCache<>(LIFETIME);
    private final TtlCache<Caller, Boolean> readOnly = new TtlCache<>(LIFETIME);
    private final TtlCache<List<Object>, MultiMap> permits = new TtlCache<>(LIFETIME);

    /**
     * What ClickHouse says of a client.
     *
     * @param settings all that differ from ClickHouse's defaults, by profile, session or request
     */
    public record Standing(String database, String roles, Map<String, String> settings, List<String> temporaryTables) {
        public boolean hasOtherDialect() {
            return !settings.getOrDefault("dialect", "clickhouse").equals("clickhouse");
        }

        /** From 26.8, two settings win over the format that an insert names. */
        public String inputFormat(String named) {
            return Stream.of("input_format", "format")
                    .map(name -> settings.getOrDefault(name, ""))
                    .filter(format -> !format.isEmpty())
                    .findFirst()
                    .orElse(named);
        }
    }

    public Accounts(ClickHouse clickHouse) {
        this.clickHouse = clickHouse;
    }

    public void logIn(Credentials account) throws IOException {
        logins.get(account, () -> clickHouse.text(Request.of("SELECT 1").as(account)));
    }

    /** Throws ClickHouse's own error for a wrong password, or a setting that is unknown or not the client's to change. */
    public Standing standing(Caller caller) throws IOException {
        Caller quiet = caller.withoutNoise();
        return caller.inSession() ? ask(quiet, STANDING) : standings.get(quiet, () -> ask(quiet, STANDING));
    }

    /** As much of {@link #standing} as tells which table a name means: the database, temporary tables and dialect. */
    public Standing scope(Caller caller) throws IOException {
        Caller bare = caller.keeping("database", "profile");
        return caller.inSession() ? ask(bare, SCOPE) : scopes.get(bare, () -> ask(bare, SCOPE));
    }

    private Standing ask(Caller caller, String question) throws IOException {
        try {
            return ask(caller, question, Map.of());
        } catch (ClickHouseException e) {
            if (!e.is(ErrorCode.BAD_ARGUMENTS, ErrorCode.SYNTAX_ERROR, ErrorCode.SUPPORT_IS_DISABLED)) {
                throw e;
            }
            Standing pinned = ask(caller, question, Map.of("dialect", "clickhouse"));
            return new Standing(pinned.database(), pinned.roles(), Map.of("dialect", ""), pinned.temporaryTables());
        }
    }

    private Standing ask(Caller caller, String question, Map<String, String> dialect) throws IOException {
        // The answer is to tell the client's format, so the answer's own is fixed in other ways.
        var pins = new HashMap<>(caller.pins());
        pins.keySet().removeAll(List.of("format", "input_format"));
        if (caller.settings().containsKey("format")) {
            pins.put("output_format", "JSONCompactEachRow");
        }
        String answer = clickHouse.text(caller.pinning(pins)
                .request(question.formatted(caller.inSession() ? TEMPORARY_TABLES : "[]"))
                .header("X-ClickHouse-Format", "JSONCompactEachRow")
                .with(dialect)
                .with("use_query_cache", "0")
                .with("offset", "0"));
        if (!answer.startsWith("[")) {
            throw ErrorCode.QUERY_IS_PROHIBITED.because(
                    "the account's settings hide the result of a query on system.settings");
        }
        var row = new JsonArray(answer.lines().findFirst().orElseThrow());
        // Custom settings are not listed, and neither are those that the request sets to the value they had.
        var settings = new HashMap<>(caller.settings());
        for (int index = 0; index < row.getJsonArray(2).size(); index++) {
            settings.put(
                    row.getJsonArray(2).getString(index), row.getJsonArray(3).getString(index));
        }
        List<String> temporary =
                row.getJsonArray(4).stream().map(String::valueOf).toList();
        return new Standing(row.getString(0), row.getString(1), Map.copyOf(settings), temporary);
    }

    /** Whether the profile or session is read-only, in which case a request may not set {@code readonly} itself. */
    public boolean isReadOnly(Caller caller) throws IOException {
        Caller bare = caller.keeping();
        IOSupplier<Boolean> question = () -> {
            try {
                String answer = clickHouse.text(bare.request("SELECT getSetting('readonly') > 0 FORMAT TSV")
                        .with("dialect", "clickhouse"));
                return answer.equals("1");
            } catch (ClickHouseException e) {
                // A handler may log in by itself, so the request is still worth sending.
                return e.is(ErrorCode.READONLY);
            }
        };
        return caller.inSession() ? question.get() : readOnly.get(bare, question);
    }

    /** Whether the table exists and the client may know it. */
    public boolean sees(Caller caller, TableName table) throws IOException {
        return clickHouse
                .text(caller.keeping()
                        .request("EXISTS TABLE " + table.quoted() + " FORMAT TSV")
                        .with("dialect", "clickhouse"))
                .equals("1");
    }

    /**
     * Throws ClickHouse's own error unless the client could insert there. An empty insert is the test, since it meets
     * column grants, views' grants, read-only mode and quotas alike.
     *
     * @param target the table and its column list, as SQL
     * @return headers for the reply, not to be changed
     */
    public MultiMap permit(Caller caller, Standing standing, String target) throws IOException {
        return permits.get(
                List.of(caller.account(), caller.roles(), caller.identity(), caller.headers(), standing, target),
                () -> {
                    Request empty = caller.withoutNoise()
                            .request("INSERT INTO " + target + " FORMAT Native")
                            .body(out -> {});
                    try {
                        return lastingHeaders(empty.with("async_insert", "0"));
                    } catch (ClickHouseException e) {
                        if (!e.is(ErrorCode.SETTING_CONSTRAINT_VIOLATION)) {
                            throw e;
                        }
                        return lastingHeaders(empty);
                    }
                });
    }

    /** As {@link #permit}, for a view that the gateway writes. ClickHouse says that it cannot only to those who may. */
    public MultiMap permitView(Caller caller, Standing standing, String target) throws IOException {
        return permits.get(
                List.of(
                        caller.account(),
                        caller.roles(),
                        caller.identity(),
                        caller.headers(),
                        standing,
                        target,
                        "view"),
                () -> {
                    try {
                        return permit(caller, standing, target);
                    } catch (ClickHouseException e) {
                        if (!e.is(ErrorCode.NOT_IMPLEMENTED)) {
                            throw e;
                        }
                        return lastingHeaders(caller.withoutNoise().request("SELECT 1"));
                    }
                });
    }

    /** As {@link #permit}, for the table behind a Distributed one. ClickHouse checks that only on a server that has it. */
    public void permitIfThere(Caller caller, Standing standing, TableName table, String columns) throws IOException {
        Request exists = Request.of("EXISTS TABLE " + table.quoted() + " FORMAT TSV");
        if (tables.get(table, () -> Ingest.asService(() -> clickHouse.text(exists)))
                .equals("1")) {
            permit(caller, standing, table.quoted() + columns);
        }
    }

    private MultiMap lastingHeaders(Request request) throws IOException {
        try (Reply reply = clickHouse.send(request)) {
            reply.body().readAllBytes();
            MultiMap lasting = MultiMap.caseInsensitiveMultiMap();
            reply.headers().forEach((name, value) -> {
                if (LASTING_HEADER.matcher(name).matches()) {
                    lasting.add(name, value);
                }
            });
            return lasting;
        }
    }

    /** The value of an Identifier parameter, of which a session's wins over the request's. */
    public String identifier(Caller caller, Map<String, String> queryParameters, String name) throws IOException {
        return columnNames(caller, queryParameters, "1 AS {" + name + ":Identifier}")
                .get(0);
    }

    /** The names of the columns that a SELECT with this text after it gives. */
    public List<String> columnNames(Caller caller, Map<String, String> queryParameters, String selected)
            throws IOException {
        Request request = caller.request("SELECT " + selected + " FORMAT JSONCompactEachRowWithNames")
                .with(queryParameters);
        return new JsonArray(clickHouse.text(request).lines().findFirst().orElse("[]"))
                .stream().map(String::valueOf).toList();
    }

    /** Called when grants or tables may have changed. */
    public void forget() {
        tables.clear();
        standings.clear();
        scopes.clear();
        readOnly.clear();
        permits.clear();
    }
}
