package io.hapax.admin;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.hapax.api.DedupTable;
import io.hapax.api.Doubt;
import io.hapax.api.VerifyReport;
import io.hapax.rows.Keys;
import io.hapax.sql.TableName;
import io.hapax.tables.JsonKeys;
import io.hapax.tables.Tables;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Verifies a table, forgets keys, and repairs or clears a view in doubt. */
record MaintenanceCalls(Tables tables) {
    private static final String REPAIR_EXAMPLE = "{\"how\": \"rebuild\"}";

    record RepairRequest(Doubt.@Nullable Repair how) {}

    record VerifyResponse(boolean ok, @JsonUnwrapped VerifyReport report) {}

    void addTo(Routes routes) {
        routes.post("/admin/tables/:table/verify", this::verify);
        routes.post("/admin/tables/:table/forget", this::forget);
        routes.post("/admin/tables/:table/doubts/:id/repair", this::repair);
        routes.delete("/admin/tables/:table/doubts/:id", this::clear);
    }

    private Response verify(AdminCall call) throws IOException {
        call.caller().require("SELECT", call.table());
        DedupTable guard = call.refusePrimaryKeyTable().guard();
        VerifyReport report = guard.verify();
        boolean mayOutliveRows = guard.options().forever() || tables.hasTtl(guard.table());
        boolean ok = report.duplicateRows() == 0
                && report.unknownRows() == 0
                && (report.keysWithoutRow() == 0 || mayOutliveRows);
        return Response.ok(new VerifyResponse(ok, report));
    }

    private Response forget(AdminCall call) throws IOException {
        DedupTable guard = guardToChange(call);
        List<ObjectNode> given =
                call.body(KeyCalls.KeyList.class, KeyCalls.EXAMPLE).keys();
        if (given == null) {
            throw new AdminException(400, "Field 'keys' is missing. Send JSON such as " + KeyCalls.EXAMPLE);
        }
        Keys keys = JsonKeys.encode(
                call.caller().clickHouse(),
                guard.keySchema(),
                given.stream().distinct().toList());
        int forgotten = guard.forget(keys);
        return Response.ok(Map.of(
                "forgotten", forgotten, "stillStored", guard.containsFresh(keys).cardinality()));
    }

    private Response repair(AdminCall call) throws IOException {
        DedupTable guard = guardToChange(call);
        Doubt doubt = doubtOf(guard, call);
        Doubt.Repair how = call.body(RepairRequest.class, REPAIR_EXAMPLE).how();
        if (how == null && doubt.kind() != Doubt.Kind.LACKS_ROWS) {
            throw new AdminException(
                    400,
                    "The view may already have some of these rows. Send " + REPAIR_EXAMPLE
                            + " to compute it anew from the table, or {\"how\": \"fill\"} if you know that it has none");
        }
        TableName target = tables.targetOf(guard.table(), doubt.view());
        call.caller().require(how == Doubt.Repair.REBUILD ? "INSERT, TRUNCATE" : "INSERT", target);
        return settle(guard, doubt, Optional.of(how == null ? Doubt.Repair.FILL : how));
    }

    private Response clear(AdminCall call) throws IOException {
        DedupTable guard = guardToChange(call);
        return settle(guard, doubtOf(guard, call), Optional.empty());
    }

    private static Response settle(DedupTable guard, Doubt doubt, Optional<Doubt.Repair> repair) throws IOException {
        if (!guard.settleDoubt(doubt.id(), repair)) {
            throw noSuchDoubt(doubt.id());
        }
        return Response.ok(Map.of(repair.isPresent() ? "repaired" : "cleared", doubt.id()));
    }

    private static DedupTable guardToChange(AdminCall call) throws IOException {
        call.caller().requireToChange("ALTER TABLE", call.table());
        return call.refusePrimaryKeyTable().guard();
    }

    private static Doubt doubtOf(DedupTable guard, AdminCall call) throws AdminException {
        String id = call.pathParam("id");
        return guard.status().contents().doubts().stream()
                .filter(doubt -> doubt.id().equals(id))
                .findFirst()
                .orElseThrow(() -> noSuchDoubt(id));
    }

    private static AdminException noSuchDoubt(String id) {
        return new AdminException(404, "The table has no doubt " + id);
    }
}
