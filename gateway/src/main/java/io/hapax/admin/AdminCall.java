package io.hapax.admin;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonMappingException;
import com.fasterxml.jackson.databind.exc.InvalidFormatException;
import com.fasterxml.jackson.databind.exc.UnrecognizedPropertyException;
import io.hapax.api.DedupTable;
import io.hapax.api.GuardStatus;
import io.hapax.auth.Logins;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.sql.TableName;
import io.hapax.store.server.Json;
import io.hapax.tables.Tables;
import io.vertx.core.buffer.Buffer;
import io.vertx.core.http.HttpServerRequest;
import io.vertx.ext.web.RoutingContext;
import java.io.IOException;
import java.net.URLDecoder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** One admin request. Check the caller's grants before looking up its table, or errors would reveal which tables exist. */
record AdminCall(RoutingContext context, ClickHouse clickHouse, Logins logins, Tables tables) {
    HttpServerRequest request() {
        return context.request();
    }

    AdminCaller caller() throws IOException {
        return new AdminCaller(clickHouse, logins.of(request()));
    }

    String pathParam(String name) {
        return context.pathParam(name);
    }

    @Nullable
    String queryParam(String name) {
        return context.queryParams().get(name);
    }

    /** Whether the call is only to be checked. */
    boolean isDryRun() throws AdminException {
        return flag("dryRun");
    }

    boolean flag(String name) throws AdminException {
        String text = Objects.requireNonNullElse(queryParam(name), "false");
        if (!text.matches("true|false|1|0")) {
            throw new AdminException(400, "Parameter '" + name + "' must be true or false");
        }
        return text.matches("true|1");
    }

    long number(String name, long byDefault, long min, long max) throws AdminException {
        String text = queryParam(name);
        return text == null ? byDefault : parseNumber(name, text, min, max);
    }

    static long parseNumber(String name, String text, long min, long max) throws AdminException {
        long number = text.matches("\\d{1,18}") ? Long.parseLong(text) : -1;
        if (number < min || number > max) {
            throw new AdminException(
                    400, "Parameter '%s' must be a whole number from %d to %d".formatted(name, min, max));
        }
        return number;
    }

    /** The guard of the table in the path, which may be a primary-key table. */
    DedupTable guard() throws IOException {
        return tables.find(table()).orElseThrow(this::notGuarded);
    }

    /** The guards of the tables on which the caller has SHOW TABLES. */
    List<DedupTable> visibleGuards() throws IOException {
        AdminCaller caller = caller();
        Set<TableName> listed = caller.visibleTables();
        var visible = new ArrayList<DedupTable>();
        for (DedupTable guard : tables.all()) {
            // ClickHouse does not list a table that has been dropped, whose guard is then not ready.
            if (listed.contains(guard.table())
                    || (guard.status().state() != GuardStatus.State.READY
                            && caller.holds("SHOW TABLES", guard.table()))) {
                visible.add(guard);
            }
        }
        return visible;
    }

    AdminException notGuarded() {
        return new AdminException(404, "Table " + pathParam("table") + " is not guarded");
    }

    /** For calls that apply to guarded tables only. */
    AdminCall refusePrimaryKeyTable() throws IOException {
        if (tables.primaryKeyTables().find(table()).isPresent()) {
            throw new AdminException(
                    400, "Table " + table() + " is a primary-key table, and this call is for guarded tables");
        }
        return this;
    }

    /** The table in a path that starts with {@code /admin/tables/:table}. */
    TableName table() throws AdminException {
        return table(request().path().split("/", -1)[3]);
    }

    /** The first bare dot ends the database's name, so a dot within that name is written {@code %2E}. */
    static TableName table(String encoded) throws AdminException {
        String[] names = encoded.split("\\.", 2);
        if (names.length < 2 || names[0].isEmpty() || names[1].isEmpty()) {
            throw new AdminException(400, "Name the table with its database, as in default.events");
        }
        return new TableName(decode(names[0]), decode(names[1]));
    }

    Buffer body() {
        return context.body().isEmpty() ? Buffer.buffer() : context.body().buffer();
    }

    /** @param example a valid body, shown in the error for a malformed one */
    <T> T body(Class<T> type, String example) throws IOException {
        try {
            T value = Json.MAPPER.readValue(body().length() == 0 ? "{}".getBytes(UTF_8) : body().getBytes(), type);
            if (value == null) {
                throw new AdminException(400, "The body is null. Send JSON such as " + example);
            }
            return value;
        } catch (JsonProcessingException malformed) {
            throw new AdminException(400, explain(malformed) + ". Send JSON such as " + example);
        }
    }

    private static String explain(JsonProcessingException malformed) {
        if (malformed instanceof UnrecognizedPropertyException unknown) {
            return "Unknown field '" + unknown.getPropertyName() + "'; known are " + unknown.getKnownPropertyIds();
        }
        if (malformed instanceof JsonMappingException mismatch
                && !mismatch.getPath().isEmpty()) {
            String field = "Field '" + mismatch.getPath().get(0).getFieldName() + "'";
            return mismatch instanceof InvalidFormatException value
                            && value.getTargetType().isEnum()
                    ? field + " must be one of "
                            + Arrays.toString(value.getTargetType().getEnumConstants())
                                    .toLowerCase(Locale.ROOT)
                    : field + " is malformed or of the wrong type";
        }
        return "The body is not one JSON object";
    }

    private static String decode(String segment) throws AdminException {
        try {
            return URLDecoder.decode(segment.replace("+", "%2B"), UTF_8);
        } catch (IllegalArgumentException malformed) {
            throw new AdminException(400, "The table's name has a % that is not followed by two hex digits");
        }
    }
}
