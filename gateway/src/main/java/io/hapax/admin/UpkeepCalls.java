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
import io.vertx.core.http.HttpMethod;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Verify a table, forget keys, and settle doubts about views. */
record UpkeepCalls(Tables guards) {
    private static final String REPAIR_EXAMPLE = "{\"how\": \"rebuild\"}";

    record RepairWish(Doubt.@Nullable Repair how) {}

    record Verdict(boolean ok, @JsonUnwrapped VerifyReport audit) {}

    List<Endpoint> endpoints() {
        return List.of(
                new Endpoint(HttpMethod.POST, "/admin/tables/{table}/verify", this::verify),
                new Endpoint(HttpMethod.POST, "/admin/tables/{table}/forget", this::forget),
                new Endpoint(HttpMethod.POST, "/admin/tables/{table}/doubts/{id}/repair", this::repair),
                new Endpoint(HttpMethod.DELETE, "/admin/tables/{table}/doubts/{id}", this::clear));
    }

    private Answer verify(AdminCall call) throws IOException {
        call.caller().require("SELECT", call.table());
        TableCalls.refusePrimaryKeyTable(guards, call);
        DedupTable guard = TableCalls.guardOf(guards, call);
        VerifyReport audit = guard.verify();
        boolean mayOutliveRows = guard.options().forever() || guards.hasTtl(guard.table());
        boolean ok = audit.duplicateRows() == 0
                && audit.unknownRows() == 0
                && (audit.keysWithoutRow() == 0 || mayOutliveRows);
        return Answer.json(200, new Verdict(ok, audit));
    }

    private Answer forget(AdminCall call) throws IOException {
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
        return Answer.json(
                200,
                Map.of("forgotten", forgotten, "stillStored", guard.knows(keys).cardinality()));
    }

    private Answer repair(AdminCall call) throws IOException {
        DedupTable guard = guardToChange(call);
        Doubt doubt = doubtOf(guard, call);
        Doubt.Repair how = call.body(RepairWish.class, REPAIR_EXAMPLE).how();
        if (how == null && doubt.kind() != Doubt.Kind.LACKS_ROWS) {
            throw new AdminException(
                    400,
                    "The view may already have some of these rows. Send " + REPAIR_EXAMPLE
                            + " to compute it anew from the table, or {\"how\": \"fill\"} if you know that it has none");
        }
        TableName target = guards.targetOf(guard.table(), doubt.view());
        call.caller().require(how == Doubt.Repair.REBUILD ? "INSERT, TRUNCATE" : "INSERT", target);
        return settle(guard, doubt, Optional.of(how == null ? Doubt.Repair.FILL : how));
    }

    private Answer clear(AdminCall call) throws IOException {
        DedupTable guard = guardToChange(call);
        return settle(guard, doubtOf(guard, call), Optional.empty());
    }

    private static Answer settle(DedupTable guard, Doubt doubt, Optional<Doubt.Repair> repair) throws IOException {
        if (!guard.settleDoubt(doubt.id(), repair)) {
            throw noSuchDoubt(doubt.id());
        }
        return Answer.json(200, Map.of(repair.isPresent() ? "repaired" : "cleared", doubt.id()));
    }

    private DedupTable guardToChange(AdminCall call) throws IOException {
        call.caller().requireToChange("ALTER TABLE", call.table());
        TableCalls.refusePrimaryKeyTable(guards, call);
        return TableCalls.guardOf(guards, call);
    }

    private static Doubt doubtOf(DedupTable guard, AdminCall call) throws AdminException {
        String id = call.segment("id");
        return guard.status().contents().doubts().stream()
                .filter(doubt -> doubt.id().equals(id))
                .findFirst()
                .orElseThrow(() -> noSuchDoubt(id));
    }

    private static AdminException noSuchDoubt(String id) {
        return new AdminException(404, "The table has no doubt " + id);
    }
}
