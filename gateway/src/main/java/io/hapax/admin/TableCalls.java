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
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.sql.TableName;
import io.hapax.tables.Tables;
import io.vertx.core.http.HttpMethod;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Guard, inspect and release. */
record TableCalls(Tables guards) {
    private static final int ACCESS_DENIED = 497;
    private static final String EXAMPLE = "{\"key\": [\"metric_id\"]}";

    /** How long guarding waits for the table to be read, before it answers 202. */
    private static final Duration GUARD_PATIENCE = Duration.ofSeconds(15);

    /** Inspecting asks for a snapshot first, so that its figures are those of now. */
    private static final Duration LOOK_PATIENCE = Duration.ofSeconds(2);

    /** What is left out stays as it is, so that repeating a short call cannot undo {@code "remember": "forever"}. */
    record Wish(
            @Nullable List<@Nullable String> key,
            @JsonAlias("bucket.num") @Nullable Integer buckets,
            @Nullable String remember,
            @Nullable Mode mode,
            @Nullable Integer auditDays,
            @Nullable Boolean rekey) {

        GuardOptions over(GuardOptions current) throws AdminException {
            List<String> columns = key == null
                    ? current.key()
                    : key.stream().filter(Objects::nonNull).distinct().toList();
            if (columns.isEmpty() || (key != null && columns.size() < key.size())) {
                throw new AdminException(400, "Field 'key' must list one or more different columns, as in " + EXAMPLE);
            }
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

    List<Endpoint> endpoints() {
        return List.of(
                new Endpoint(HttpMethod.GET, "/admin/tables", this::list),
                new Endpoint(HttpMethod.GET, "/admin/tables/{table}", this::inspect),
                new Endpoint(HttpMethod.PUT, "/admin/tables/{table}", this::guard),
                new Endpoint(HttpMethod.DELETE, "/admin/tables/{table}", this::release));
    }

    /** The guard of the call's table. Check the caller's rights first, or the answer would tell which exist. */
    static DedupTable guardOf(Tables guards, AdminCall call) throws IOException {
        TableName table = call.table();
        return guards.find(table).orElseThrow(() -> notGuarded(table));
    }

    /** Refuses a call that is only for guarded tables. */
    static void refusePrimaryKeyTable(Tables guards, AdminCall call) throws IOException {
        if (guards.primaryKeyTables().find(call.table()).isPresent()) {
            throw new AdminException(
                    400, "Table " + call.table() + " is a primary-key table, and this call is for guarded tables");
        }
    }

    private Answer list(AdminCall call) throws IOException {
        AdminCaller caller = call.caller();
        Set<TableName> visible = caller.visibleTables();
        var tables = new ArrayList<TableResponse>();
        for (DedupTable guard : guards.all()) {
            if (visible.contains(guard.table()) || caller.holds("SHOW TABLES", guard.table())) {
                tables.add(TableResponse.of(guards, guard));
            }
        }
        return Answer.json(200, Map.of("tables", tables));
    }

    private Answer inspect(AdminCall call) throws IOException {
        call.caller().require("SHOW TABLES", call.table());
        DedupTable guard = guardOf(guards, call);
        guard.refresh(LOOK_PATIENCE);
        return Answer.json(200, TableResponse.of(guards, guard));
    }

    private Answer guard(AdminCall call) throws IOException {
        TableName table = call.table();
        call.caller().requireToChange("ALTER TABLE", table);
        refusePrimaryKeyTable(guards, call);
        change(call, call.body(Wish.class, EXAMPLE));
        DedupTable guard = guardOf(guards, call);
        guard.refresh(GUARD_PATIENCE);
        TableResponse view = TableResponse.of(guards, guard);
        return Answer.json(statusOf(view.state()), view);
    }

    /** One at a time, so that of two first calls with different keys the second is refused. */
    private synchronized void change(AdminCall call, Wish wish) throws IOException {
        TableName table = call.table();
        guards.confirmList();
        Optional<GuardOptions> current = guards.find(table).map(DedupTable::options);
        GuardOptions wanted = wish.over(current.orElse(GuardOptions.keyedBy()));
        if (wanted.auditDays() > current.map(GuardOptions::auditDays).orElse(0)) {
            // The audit makes a table in the caller's name, and tells things about the stored rows.
            call.caller().require("SELECT", table);
            call.caller().require("CREATE TABLE", AuditTable.beside(table));
            requirePolicyOnAudit(table);
        }

        try {
            guards.guard(table, wanted);
        } catch (StoppedException unfit) {
            throw new AdminException(call.caller().visibleTables().contains(table) ? 400 : 404, unfit.getMessage());
        }
    }

    /** The audit table holds every tenant's rows, and a grant on the database covers it. */
    private void requirePolicyOnAudit(TableName table) throws IOException {
        TableName audit = AuditTable.beside(table);
        if (hasVisiblePolicy(table) && !hasVisiblePolicy(audit)) {
            throw new AdminException(
                    409,
                    "Table %s has a row policy, which would not cover its duplicates in %s. First create a row policy on that table, as in: CREATE ROW POLICY hidden ON %s USING 0 TO ALL EXCEPT auditor"
                            .formatted(table, audit, audit.quoted()));
        }
    }

    /** A server's stock account may not list policies, and must still be able to run an audit. */
    private boolean hasVisiblePolicy(TableName table) throws IOException {
        try {
            return guards.primaryKeyTables().hasRowPolicy(table);
        } catch (ClickHouseException failure) {
            if (failure.code() == ACCESS_DENIED) {
                return false;
            }
            throw failure;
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

    private Answer release(AdminCall call) throws IOException {
        TableName table = call.table();
        call.caller().requireToChange("ALTER TABLE", table);
        refusePrimaryKeyTable(guards, call);
        if (!guards.release(table)) {
            throw notGuarded(table);
        }
        return Answer.json(200, Map.of("released", table.toString()));
    }

    private static AdminException notGuarded(TableName table) {
        return new AdminException(404, "Table " + table + " is not guarded");
    }
}
