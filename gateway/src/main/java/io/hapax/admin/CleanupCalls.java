package io.hapax.admin;

import com.fasterxml.jackson.annotation.JsonSetter;
import com.fasterxml.jackson.annotation.JsonUnwrapped;
import com.fasterxml.jackson.annotation.Nulls;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.hapax.api.DedupTable;
import io.hapax.api.Doubt;
import io.hapax.api.StoppedException;
import io.hapax.cleanup.Deduplication;
import io.hapax.cleanup.DuplicateReport;
import io.hapax.cleanup.Erasure;
import io.hapax.cleanup.SideTable;
import io.hapax.concurrent.Scheduler;
import io.hapax.concurrent.ThreadScheduler;
import io.hapax.kafka.SourceStatus;
import io.hapax.kafka.Sources;
import io.hapax.rows.Keys;
import io.hapax.sql.TableName;
import io.hapax.tables.JsonKeys;
import io.hapax.tables.Tables;
import io.hapax.types.TableSchema;
import io.hapax.upsert.PrimaryKeyTable;
import io.hapax.upsert.merge.UpsertSchema;
import java.io.IOException;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** Removes a table's stored duplicates, and erases keys. The calls run in the gateway that owns the table. */
final class CleanupCalls {
    private static final String EXAMPLE = "{\"dryRun\": true}";
    private static final int MAX_ERASED_KEYS = 10_000;

    /** How long a call waits for the run to end before it answers 202. */
    private static final Duration RUN_WAIT = Duration.ofSeconds(2);

    private final Tables tables;
    private final Sources sources;
    private final Scheduler scheduler = new ThreadScheduler();
    private final Map<TableName, Deduplication> runs = new ConcurrentHashMap<>();

    /** @param key for a dry run on a table that is not guarded, or on other columns than its guard's */
    record DeduplicateRequest(
            @Nullable Boolean dryRun,
            @JsonSetter(contentNulls = Nulls.FAIL) @Nullable List<String> key) {}

    /** @param repair the call that computes the view anew */
    record AffectedView(String view, String repair) {}

    record RunResponse(@JsonUnwrapped Deduplication.Status status, List<AffectedView> views) {}

    CleanupCalls(Tables tables, Sources sources) {
        this.tables = tables;
        this.sources = sources;
    }

    void addTo(Routes routes) {
        routes.post("/admin/tables/:table/deduplicate", this::deduplicate);
        routes.get("/admin/tables/:table/deduplicate", this::inspect);
        routes.post("/admin/tables/:table/erase", this::erase);
    }

    private Response deduplicate(AdminCall call) throws IOException {
        call.caller().require("SELECT", call.table());
        DeduplicateRequest request = call.refusePrimaryKeyTable().body(DeduplicateRequest.class, EXAMPLE);
        if (Boolean.TRUE.equals(request.dryRun) || call.isDryRun()) {
            return Response.ok(
                    dryRun(call, request.key == null ? call.guard().options().key() : request.key));
        }
        TableName side = SideTable.nameFor(requireToDelete(call));
        DedupTable guard = call.guard();
        if (request.key != null && !request.key.equals(guard.options().key())) {
            throw new AdminException(
                    400,
                    "Only a dry run takes another key than the guard's, "
                            + guard.options().key());
        }
        call.caller().require("CREATE TABLE", side);
        RowPolicies.requireOnCopy(tables, call.table(), side);
        var fresh = new Deduplication(tables, guard);
        Deduplication run =
                runs.merge(call.table(), fresh, (last, next) -> last.ended().isDone() ? next : last);
        if (run.equals(fresh)) {
            scheduler.spawn(run::run);
        }
        scheduler.await(run.ended(), RUN_WAIT);
        RunResponse response = responseOf(run, guard);
        return switch (response.status.state()) {
            case DONE -> Response.ok(response);
            case FAILED -> Response.error(run.isRefused() ? 409 : 503, String.valueOf(response.status.message()));
            default -> Response.json(202, response);
        };
    }

    private DuplicateReport dryRun(AdminCall call, List<String> key) throws IOException {
        TableCalls.checkKey(key);
        try {
            return DuplicateReport.of(
                    call.table(), tables.diagnostics().inspect(call.table(), key), call.caller()::query);
        } catch (StoppedException unsupported) {
            throw new AdminException(
                    call.caller().visibleTables().contains(call.table()) ? 400 : 404, unsupported.getMessage());
        }
    }

    private Response inspect(AdminCall call) throws IOException {
        call.caller().require("SELECT", call.table());
        Deduplication run = runs.get(call.table());
        if (run == null) {
            throw new AdminException(
                    404, "Table " + call.table() + " has not been deduplicated since its owner started");
        }
        return Response.ok(responseOf(run, call.guard()));
    }

    private static RunResponse responseOf(Deduplication run, DedupTable guard) {
        Deduplication.Status status = run.status();
        return new RunResponse(
                status,
                guard.status().contents().doubts().stream()
                        .filter(doubt -> doubt.kind() == Doubt.Kind.MAY_HOLD_DUPLICATES)
                        .map(doubt -> new AffectedView(
                                doubt.view().toString(),
                                AdminApi.pathOf(guard.table()) + "/doubts/" + doubt.id() + "/repair"))
                        .toList());
    }

    private Response erase(AdminCall call) throws IOException {
        call.caller().require("SELECT", call.table());
        requireToDelete(call);
        DedupTable guard = call.guard();
        List<ObjectNode> given =
                call.body(KeyCalls.KeyList.class, KeyCalls.EXAMPLE).keys();
        if (given == null || given.isEmpty() || given.size() > MAX_ERASED_KEYS) {
            throw new AdminException(
                    400, "Field 'keys' must list 1 to " + MAX_ERASED_KEYS + " keys, as in " + KeyCalls.EXAMPLE);
        }
        if (call.isDryRun()) {
            throw new AdminException(400, "Erasing has no dry run");
        }
        if (guard.options().observes()) {
            throw new AdminException(
                    409,
                    "The guard only observes, so a replay would store the rows again. Set \"mode\": \"enforce\" first");
        }
        TableSchema schema = guard.keySchema();
        Optional<PrimaryKeyTable> primaryKey = tables.primaryKeyTables().find(call.table());
        if (primaryKey.isPresent()) {
            UpsertSchema rules = primaryKey.get().upsertSchema();
            schema = rules.schema(rules.declaration.key(), schema.serverZone());
        }
        Keys keys = JsonKeys.encode(
                call.clickHouse(), schema, given.stream().distinct().toList());
        return Response.ok(new Erasure(tables, call.table(), schema, keys).run(deadLettersOf(call.table(), schema)));
    }

    private Erasure.DeadLetters deadLettersOf(TableName table, TableSchema schema) throws IOException {
        var paths = new HashSet<List<List<String>>>();
        for (SourceStatus source : sources.all()) {
            if (source.definition().table().equals(table)) {
                paths.addAll(source.definition().pathsInValue(schema.key()));
            }
        }
        if (paths.isEmpty()) {
            paths.add(schema.key().stream().map(List::of).toList());
        }
        return new Erasure.DeadLetters(new TableName(table.database(), table.table() + "_dead_letters"), paths);
    }

    /** Returns the table that holds the rows. ClickHouse would ask for the grant on a Distributed table's local one. */
    private TableName requireToDelete(AdminCall call) throws IOException {
        call.caller().requireToChange("ALTER DELETE", call.table());
        TableName local = tables.shardTableOf(call.table()).orElse(call.table());
        call.caller().require("ALTER DELETE", local);
        return local;
    }
}
