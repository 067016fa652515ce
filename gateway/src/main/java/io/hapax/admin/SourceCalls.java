package io.hapax.admin;

import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.annotation.JsonSetter;
import com.fasterxml.jackson.annotation.Nulls;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Request;
import io.hapax.kafka.SourceDefinition;
import io.hapax.kafka.SourceException;
import io.hapax.kafka.SourceStatus;
import io.hapax.kafka.Sources;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.vertx.core.http.HttpMethod;
import java.io.IOException;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.time.format.DateTimeParseException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Define, inspect, pause, rewind and delete Kafka sources. */
record SourceCalls(Sources sources) {
    private static final String EXAMPLE = "{\"table\": \"billing.usage\", \"topics\": [\"usage\"],"
            + " \"properties\": {\"bootstrap.servers\": \"localhost:9092\"}}";
    private static final String REWIND_EXAMPLE = "{\"to\": \"start\"} or {\"to\": \"2026-01-01T00:00:00Z\"}";
    private static final int NOT_IMPLEMENTED = 48;
    private static final int ACCESS_DENIED = 497;

    record Wish(
            @Nullable String table,
            @JsonSetter(contentNulls = Nulls.FAIL) @Nullable List<String> topics,
            @Nullable String format,
            @JsonSetter(contentNulls = Nulls.FAIL) @Nullable List<String> columns,
            @JsonSetter(contentNulls = Nulls.FAIL) @Nullable Map<String, String> settings,
            @JsonSetter(contentNulls = Nulls.FAIL) @Nullable Map<String, String> properties) {

        SourceDefinition definition() throws AdminException {
            return new SourceDefinition(
                    AdminCall.table(requireNonNullElse(table, "")),
                    requireNonNullElse(topics, List.of()),
                    requireNonNullElse(format, "JSONEachRow"),
                    requireNonNullElse(columns, List.of()),
                    requireNonNullElse(settings, Map.of()),
                    requireNonNullElse(properties, Map.of()));
        }
    }

    record Rewind(@Nullable String to, @Nullable Boolean reload) {
        /** Empty for the start. */
        Optional<Instant> time() throws AdminException {
            if ("start".equals(to)) {
                return Optional.empty();
            }
            try {
                OffsetDateTime time = OffsetDateTime.parse(requireNonNullElse(to, ""));
                // To Kafka a negative time is no time, but the name of an end of the log.
                if (time.toEpochSecond() >= 0 && time.getYear() <= 9999) {
                    return Optional.of(time.toInstant());
                }
                throw new AdminException(400, "Field 'to' must be a time from 1970 to 9999");
            } catch (DateTimeParseException malformed) {
                throw new AdminException(400, "Field 'to' is missing or malformed. Send " + REWIND_EXAMPLE);
            }
        }
    }

    List<Endpoint> endpoints() {
        return List.of(
                new Endpoint(HttpMethod.GET, "/admin/sources", this::list),
                new Endpoint(HttpMethod.GET, "/admin/sources/{name}", this::inspect),
                new Endpoint(HttpMethod.PUT, "/admin/sources/{name}", this::put),
                new Endpoint(HttpMethod.DELETE, "/admin/sources/{name}", this::delete),
                new Endpoint(HttpMethod.POST, "/admin/sources/{name}/pause", call -> setPaused(call, true)),
                new Endpoint(HttpMethod.POST, "/admin/sources/{name}/resume", call -> setPaused(call, false)),
                new Endpoint(HttpMethod.POST, "/admin/sources/{name}/rewind", this::rewind));
    }

    private Answer list(AdminCall call) throws IOException {
        AdminCaller caller = loggedIn(call);
        var views = new ArrayList<SourceResponse>();
        for (SourceStatus source : sources.all()) {
            if (maySee(caller, source.definition().table())) {
                views.add(SourceResponse.of(source));
            }
        }
        return Answer.json(200, Map.of("sources", views));
    }

    private Answer inspect(AdminCall call) throws IOException {
        AdminCaller caller = loggedIn(call);
        String name = call.segment("name");
        for (SourceStatus source : sources.all()) {
            if (source.name().equals(name) && maySee(caller, source.definition().table())) {
                return Answer.json(200, SourceResponse.of(source));
            }
        }
        throw SourceException.unknown(name);
    }

    private Answer put(AdminCall call) throws IOException {
        AdminCaller caller = call.caller();
        SourceDefinition definition = call.body(Wish.class, EXAMPLE).definition();
        caller.requireToChange("INSERT", definition.table());
        definition.check();
        insertNothing(caller, definition);
        String name = call.segment("name");
        var taken = new AdminException(403, "The name " + name + " is taken by a source that this account cannot see");
        return Answer.json(200, SourceResponse.of(sources.put(name, definition, permit(caller, taken))));
    }

    /** This meets what a grant does not show: unknown columns and settings, constraints on settings, views' grants. */
    private static void insertNothing(AdminCaller caller, SourceDefinition definition) throws IOException {
        String columns = definition.columns().isEmpty() ? "" : " (" + Sql.identifiers(definition.columns()) + ")";
        Request empty = Request.of("INSERT INTO " + definition.table().quoted() + columns + " FORMAT Native")
                .as(caller.account())
                .with(definition.settings())
                .body(out -> {});
        try {
            caller.clickHouse().text(empty);
        } catch (ClickHouseException refusal) {
            // To ClickHouse a primary-key table is a view, which passes those checks and then takes no insert.
            if (refusal.code() != NOT_IMPLEMENTED) {
                throw new AdminException(refusal.code() == ACCESS_DENIED ? 403 : 400, refusal.getMessage());
            }
        }
    }

    private Answer delete(AdminCall call) throws IOException {
        sources.delete(call.segment("name"), permit(call));
        return Answer.json(200, Map.of("deleted", call.segment("name")));
    }

    private Answer setPaused(AdminCall call, boolean paused) throws IOException {
        return Answer.json(200, SourceResponse.of(sources.setPaused(call.segment("name"), paused, permit(call))));
    }

    private Answer rewind(AdminCall call) throws IOException {
        Sources.Permit permit = permit(call);
        Rewind wish = call.body(Rewind.class, REWIND_EXAMPLE);
        boolean reload = requireNonNullElse(wish.reload(), false);
        return Answer.json(
                200, Map.of("partitions", sources.rewind(call.segment("name"), wish.time(), reload, permit)));
    }

    /** Otherwise a wrong password would get one answer for a name that is in use, and another for one that is not. */
    private static AdminCaller loggedIn(AdminCall call) throws IOException {
        AdminCaller caller = call.caller();
        caller.query("SELECT 1");
        return caller;
    }

    /** A source's message may quote rows, so knowing of the table is not enough. */
    private static boolean maySee(AdminCaller caller, TableName table) throws IOException {
        return caller.holds("INSERT", table) || caller.holds("SELECT", table);
    }

    private static Sources.Permit permit(AdminCall call) throws IOException {
        return permit(loggedIn(call), SourceException.unknown(call.segment("name")));
    }

    private static Sources.Permit permit(AdminCaller caller, IOException ifUnseen) {
        return table -> {
            if (!maySee(caller, table)) {
                throw ifUnseen;
            }
            caller.requireToChange("INSERT", table);
        };
    }
}
