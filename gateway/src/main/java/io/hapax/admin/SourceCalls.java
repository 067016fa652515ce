package io.hapax.admin;

import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.annotation.JsonSetter;
import com.fasterxml.jackson.annotation.Nulls;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Request;
import io.hapax.kafka.Position;
import io.hapax.kafka.SourceDefinition;
import io.hapax.kafka.SourceException;
import io.hapax.kafka.SourceStatus;
import io.hapax.kafka.Sources;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Creates, inspects, pauses, rewinds and deletes Kafka sources. */
record SourceCalls(Sources sources) {
    private static final String EXAMPLE = "{\"table\": \"billing.usage\", \"topics\": [\"usage\"],"
            + " \"properties\": {\"bootstrap.servers\": \"localhost:9092\"}}";
    private static final String REWIND_EXAMPLE = "{\"to\": \"start\"} or {\"to\": \"2026-01-01T00:00:00Z\"}";

    record SourceRequest(
            @Nullable String table,
            @JsonSetter(contentNulls = Nulls.FAIL) @Nullable List<String> topics,
            @Nullable String topicPattern,
            @Nullable String start,
            @Nullable String format,
            @Nullable String envelope,
            @JsonSetter(contentNulls = Nulls.FAIL) @Nullable List<String> columns,
            @JsonSetter(contentNulls = Nulls.FAIL) @Nullable Map<String, String> fields,
            @JsonSetter(contentNulls = Nulls.FAIL) @Nullable Map<String, String> settings,
            @JsonSetter(contentNulls = Nulls.FAIL) @Nullable Map<String, String> properties) {

        SourceDefinition definition() throws AdminException {
            return new SourceDefinition(
                    AdminCall.table(requireNonNullElse(table, "")),
                    requireNonNullElse(topics, List.of()),
                    topicPattern,
                    start,
                    requireNonNullElse(format, "JSONEachRow"),
                    envelope,
                    requireNonNullElse(columns, List.of()),
                    fields == null || fields.isEmpty() ? null : fields,
                    requireNonNullElse(settings, Map.of()),
                    requireNonNullElse(properties, Map.of()));
        }
    }

    record RewindRequest(
            @Nullable String to,
            @Nullable Boolean reload,
            @Nullable Boolean dryRun) {}

    void addTo(Routes routes) {
        routes.get("/admin/sources", this::list);
        routes.get("/admin/sources/:name", this::inspect);
        routes.put("/admin/sources/:name", this::put);
        routes.delete("/admin/sources/:name", this::delete);
        routes.post("/admin/sources/:name/pause", call -> setPaused(call, true));
        routes.post("/admin/sources/:name/resume", call -> setPaused(call, false));
        routes.post("/admin/sources/:name/rewind", this::rewind);
        routes.get("/admin/sources/:name/dead-letters", this::listDeadLetters);
        routes.post("/admin/sources/:name/dead-letters/retry", this::retryDeadLetters);
    }

    private Response list(AdminCall call) throws IOException {
        AdminCaller caller = loggedIn(call);
        var listed = new ArrayList<SourceResponse>();
        for (SourceStatus source : sources.all()) {
            if (maySee(caller, source.definition().table())) {
                listed.add(describe(source));
            }
        }
        return Response.ok(Map.of("sources", listed));
    }

    private SourceResponse describe(SourceStatus source) throws IOException {
        return SourceResponse.of(source, sources.countDeadLetters(source));
    }

    private Response inspect(AdminCall call) throws IOException {
        return Response.ok(describe(visibleSource(call)));
    }

    private SourceStatus visibleSource(AdminCall call) throws IOException {
        AdminCaller caller = loggedIn(call);
        String name = call.pathParam("name");
        for (SourceStatus source : sources.all()) {
            if (source.name().equals(name) && maySee(caller, source.definition().table())) {
                return source;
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
        if (sources.deletesRows(definition)) {
            caller.require("ALTER DELETE", definition.table());
        }
        String name = call.pathParam("name");
        var taken = new AdminException(403, "The name " + name + " is taken by a source that this account cannot see");
        if (call.isDryRun()) {
            sources.check(name, definition, permit(caller, taken));
            return Response.ok(Map.of("valid", true));
        }
        return Response.ok(describe(sources.put(name, definition, permit(caller, taken))));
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
        return Response.ok(describe(sources.setPaused(call.pathParam("name"), paused, permit(call))));
    }

    private Response rewind(AdminCall call) throws IOException {
        Sources.Permit permit = permit(call);
        RewindRequest request = call.body(RewindRequest.class, REWIND_EXAMPLE);
        Position to = Position.ofRewind(requireNonNullElse(request.to(), ""));
        String name = call.pathParam("name");
        List<SourceStatus.Move> moves = call.isDryRun() || requireNonNullElse(request.dryRun(), false)
                ? sources.planRewind(name, to, permit)
                : sources.rewind(name, to, requireNonNullElse(request.reload(), false), permit);
        return Response.ok(Map.of("partitions", moves));
    }

    /** They are read under the caller's own account. */
    private Response listDeadLetters(AdminCall call) throws IOException {
        SourceStatus source = visibleSource(call);
        TableName table = source.definition().deadLetterTable();
        call.caller().require("SELECT", table);
        return Response.ok(
                DeadLettersResponse.read(call.caller(), table, source.name(), call.number("limit", 100, 0, 1000)));
    }

    private Response retryDeadLetters(AdminCall call) throws IOException {
        return Response.ok(sources.retryDeadLetters(call.pathParam("name"), permit(call)));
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
