package io.hapax.admin;

import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.annotation.JsonSetter;
import com.fasterxml.jackson.annotation.Nulls;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Request;
import io.hapax.kafka.SourceDefinition;
import io.hapax.kafka.SourceException;
import io.hapax.kafka.SourceStatus;
import io.hapax.kafka.Sources;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.time.format.DateTimeParseException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Creates, inspects, pauses, rewinds and deletes Kafka sources. */
record SourceCalls(Sources sources) {
    private static final String EXAMPLE = "{\"table\": \"billing.usage\", \"topics\": [\"usage\"],"
            + " \"properties\": {\"bootstrap.servers\": \"localhost:9092\"}}";
    private static final String REWIND_EXAMPLE = "{\"to\": \"start\"} or {\"to\": \"2026-01-01T00:00:00Z\"}";

    record SourceRequest(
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

    record RewindRequest(@Nullable String to, @Nullable Boolean reload) {
        /** Empty for the start. */
        Optional<Instant> time() throws AdminException {
            if ("start".equals(to)) {
                return Optional.empty();
            }
            try {
                OffsetDateTime time = OffsetDateTime.parse(requireNonNullElse(to, ""));
                // Kafka reads negative timestamps as "earliest" and "latest".
                if (time.toEpochSecond() >= 0 && time.getYear() <= 9999) {
                    return Optional.of(time.toInstant());
                }
                throw new AdminException(400, "Field 'to' must be a time from 1970 to 9999");
            } catch (DateTimeParseException malformed) {
                throw new AdminException(400, "Field 'to' is missing or malformed. Send " + REWIND_EXAMPLE);
            }
        }
    }

    void addTo(Routes routes) {
        routes.get("/admin/sources", this::list);
        routes.get("/admin/sources/:name", this::inspect);
        routes.put("/admin/sources/:name", this::put);
        routes.delete("/admin/sources/:name", this::delete);
        routes.post("/admin/sources/:name/pause", call -> setPaused(call, true));
        routes.post("/admin/sources/:name/resume", call -> setPaused(call, false));
        routes.post("/admin/sources/:name/rewind", this::rewind);
    }

    private Response list(AdminCall call) throws IOException {
        AdminCaller caller = loggedIn(call);
        var listed = new ArrayList<SourceResponse>();
        for (SourceStatus source : sources.all()) {
            if (maySee(caller, source.definition().table())) {
                listed.add(SourceResponse.of(source));
            }
        }
        return Response.ok(Map.of("sources", listed));
    }

    private Response inspect(AdminCall call) throws IOException {
        AdminCaller caller = loggedIn(call);
        String name = call.pathParam("name");
        for (SourceStatus source : sources.all()) {
            if (source.name().equals(name) && maySee(caller, source.definition().table())) {
                return Response.ok(SourceResponse.of(source));
            }
        }
        throw SourceException.unknown(name);
    }

    private Response put(AdminCall call) throws IOException {
        AdminCaller caller = call.caller();
        SourceDefinition definition = call.body(SourceRequest.class, EXAMPLE).definition();
        caller.requireToChange("INSERT", definition.table());
        definition.check();
        tryEmptyInsert(caller, definition);
        String name = call.pathParam("name");
        var taken = new AdminException(403, "The name " + name + " is taken by a source that this account cannot see");
        if (call.isDryRun()) {
            sources.check(name, definition, permit(caller, taken));
            return Response.ok(Map.of("valid", true));
        }
        return Response.ok(SourceResponse.of(sources.put(name, definition, permit(caller, taken))));
    }

    /** Finds what a grant check misses: unknown columns and settings, constraints on settings, and missing grants for views. */
    private static void tryEmptyInsert(AdminCaller caller, SourceDefinition definition) throws IOException {
        String columns = definition.columns().isEmpty() ? "" : " (" + Sql.identifiers(definition.columns()) + ")";
        Request empty = Request.of("INSERT INTO " + definition.table().quoted() + columns + " FORMAT Native")
                .as(caller.account())
                .with(definition.settings())
                .body(out -> {});
        try {
            caller.clickHouse().text(empty);
        } catch (ClickHouseException refusal) {
            // ClickHouse sees a primary-key table as a view, and refuses the insert after those checks have passed.
            if (!refusal.is(ErrorCode.NOT_IMPLEMENTED)) {
                throw new AdminException(refusal.is(ErrorCode.ACCESS_DENIED) ? 403 : 400, refusal.getMessage());
            }
        }
    }

    private Response delete(AdminCall call) throws IOException {
        sources.delete(call.pathParam("name"), permit(call));
        return Response.ok(Map.of("deleted", call.pathParam("name")));
    }

    private Response setPaused(AdminCall call, boolean paused) throws IOException {
        return Response.ok(SourceResponse.of(sources.setPaused(call.pathParam("name"), paused, permit(call))));
    }

    private Response rewind(AdminCall call) throws IOException {
        Sources.Permit permit = permit(call);
        RewindRequest request = call.body(RewindRequest.class, REWIND_EXAMPLE);
        boolean reload = requireNonNullElse(request.reload(), false);
        return Response.ok(
                Map.of("partitions", sources.rewind(call.pathParam("name"), request.time(), reload, permit)));
    }

    /** Checks the password first, so that errors do not reveal which source names exist. */
    private static AdminCaller loggedIn(AdminCall call) throws IOException {
        AdminCaller caller = call.caller();
        caller.query("SELECT 1");
        return caller;
    }

    /** A source's message may quote rows, so SHOW TABLES is not enough. */
    private static boolean maySee(AdminCaller caller, TableName table) throws IOException {
        return caller.holds("INSERT", table) || caller.holds("SELECT", table);
    }

    private static Sources.Permit permit(AdminCall call) throws IOException {
        return permit(loggedIn(call), SourceException.unknown(call.pathParam("name")));
    }

    private static Sources.Permit permit(AdminCaller caller, IOException ifHidden) {
        return table -> {
            if (!maySee(caller, table)) {
                throw ifHidden;
            }
            caller.requireToChange("INSERT", table);
        };
    }
}
