package io.hapax.admin;

import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.annotation.JsonAlias;
import io.hapax.api.DedupTable;
import io.hapax.api.GuardOptions;
import io.hapax.api.GuardOptions.Mode;
import io.hapax.api.GuardStatus.State;
import io.hapax.api.Remember;
import io.hapax.api.StoppedException;
import io.hapax.audit.AuditTable;
import io.hapax.sql.TableName;
import io.hapax.tables.Tables;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Lists, inspects, guards and releases tables. */
record TableCalls(Tables tables) {
    static final String EXAMPLE = "{\"key\": [\"metric_id\"]}";

    /** How long guarding waits for the table to be read, before it answers 202. */
    private static final Duration GUARD_TIMEOUT = Duration.ofSeconds(15);

    /** How long inspecting waits for current figures. */
    private static final Duration REFRESH_TIMEOUT = Duration.ofSeconds(2);

    /** Omitted fields keep their values, so repeating a short call cannot undo {@code "remember": "forever"}. */
    record GuardRequest(
            @Nullable List<@Nullable String> key,
            @JsonAlias("bucket.num") @Nullable Integer buckets,
            @Nullable String remember,
            @Nullable Mode mode,
            @Nullable Integer auditDays,
            @Nullable Boolean rekey) {

        GuardOptions applyTo(GuardOptions current) throws AdminException {
            List<String> columns = checkKey(key == null ? current.key() : key);
            if (!current.key().isEmpty() && !columns.equals(current.key()) && !Boolean.TRUE.equals(rekey)) {
                throw new AdminException(
                        409,
                        ("The table is guarded on %s. Guarding it on %s changes which rows are duplicates,"
                                        + " and reads all its keys anew. To do that, add \"rekey\": true (hapax guard --rekey)")
                                .formatted(current.key(), columns));
            }
            if (buckets != null && (buckets < 1 || buckets > GuardOptions.MAX_BUCKETS)) {
                throw new AdminException(400, "Field 'buckets' must be from 1 to " + GuardOptions.MAX_BUCKETS);
            }
            if (auditDays != null && (auditDays < 0 || auditDays > GuardOptions.MAX_AUDIT_DAYS)) {
                throw new AdminException(
                        400, "Field 'auditDays' must be from 0, for no audit, to " + GuardOptions.MAX_AUDIT_DAYS);
            }
            return new GuardOptions(
                    columns,
                    requireNonNullElse(buckets, current.buckets()),
                    remember == null ? current.remember() : parse(remember),
                    requireNonNullElse(mode, current.mode()),
                    requireNonNullElse(auditDays, current.auditDays()));
        }

        private static Remember parse(String remember) throws AdminException {
            try {
                return new Remember(remember);
            } catch (IllegalArgumentException invalid) {
                throw new AdminException(400, "Field 'remember' " + invalid.getMessage());
            }
        }
    }

    static List<String> checkKey(@Nullable List<? extends @Nullable String> key) throws AdminException {
        if (key == null
                || key.isEmpty()
                || key.stream().filter(Objects::nonNull).distinct().count() < key.size()) {
            throw new AdminException(400, "Field 'key' must list one or more different columns, as in " + EXAMPLE);
        }
        return List.copyOf(key);
    }

    void addTo(Routes routes) {
        routes.get("/admin/tables", this::list);
        routes.get("/admin/tables/:table", this::inspect);
        routes.put("/admin/tables/:table", this::guard);
        routes.delete("/admin/tables/:table", this::release);
    }

    private Response list(AdminCall call) throws IOException {
        var listed = new ArrayList<TableResponse>();
        for (DedupTable guard : call.visibleGuards()) {
            listed.add(TableResponse.of(call, guard));
        }
        return Response.ok(Map.of("tables", listed));
    }

    private Response inspect(AdminCall call) throws IOException {
        call.caller().require("SHOW TABLES", call.table());
        DedupTable guard = call.guard();
        guard.refresh(REFRESH_TIMEOUT);
        return Response.ok(TableResponse.of(call, guard));
    }

    private Response guard(AdminCall call) throws IOException {
        TableName table = call.table();
        call.caller().requireToChange("ALTER TABLE", table);
        call.refusePrimaryKeyTable();
        change(call, call.body(GuardRequest.class, EXAMPLE));
        if (call.isDryRun()) {
            return Response.ok(Map.of("valid", true));
        }
        DedupTable guard = call.guard();
        guard.refresh(GUARD_TIMEOUT);
        TableResponse response = TableResponse.of(call, guard);
        return Response.json(statusOf(response.state()), response);
    }

    /** Synchronized so that, when two calls guard a new table on different keys, the second is refused. */
    private synchronized void change(AdminCall call, GuardRequest request) throws IOException {
        TableName table = call.table();
        tables.confirmList();
        Optional<GuardOptions> current = tables.find(table).map(DedupTable::options);
        GuardOptions wanted = request.applyTo(current.orElse(GuardOptions.keyedBy()));
        if (wanted.auditDays() > current.map(GuardOptions::auditDays).orElse(0)) {
            // The audit creates a table on the caller's behalf, and reveals how duplicates differ from stored rows.
            call.caller().require("SELECT", table);
            call.caller().require("CREATE TABLE", AuditTable.beside(table));
            RowPolicies.requireOnCopy(tables, table, AuditTable.beside(table));
        }

        try {
            if (call.isDryRun()) {
                tables.check(table, wanted);
            } else {
                tables.guard(table, wanted);
            }
        } catch (StoppedException unsupported) {
            throw new AdminException(
                    call.caller().visibleTables().contains(table) ? 400 : 404, unsupported.getMessage());
        }
    }

    private static int statusOf(State state) {
        return switch (state) {
            case READY, STANDING_BY -> 200;
            case STARTING, READING -> 202;
            case STOPPED -> 409;
            case UNAVAILABLE -> 503;
        };
    }

    private Response release(AdminCall call) throws IOException {
        TableName table = call.table();
        call.caller().requireToChange("ALTER TABLE", table);
        call.refusePrimaryKeyTable();
        if (!tables.release(table)) {
            throw call.notGuarded();
        }
        return Response.ok(Map.of("released", table.toString()));
    }
}
