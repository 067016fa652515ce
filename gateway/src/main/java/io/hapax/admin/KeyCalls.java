package io.hapax.admin;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.databind.util.RawValue;
import io.hapax.api.DedupTable;
import io.hapax.rows.Keys;
import io.hapax.tables.JsonKeys;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Answers "why was my row dropped?": whether a key is known, and the row that has it. */
final class KeyCalls {
    static final String EXAMPLE = "{\"keys\": [{\"metric_id\": \"m-1\"}]}";
    private static final int MAX_KEYS = 100;

    record KeyList(@Nullable List<ObjectNode> keys) {}

    /** @param known null if it could give away a row that a row policy hides from the caller */
    @JsonInclude(JsonInclude.Include.NON_NULL)
    record Finding(ObjectNode key, @Nullable Boolean known, List<RawValue> rows) {}

    private KeyCalls() {}

    static void addTo(Routes routes) {
        routes.post("/admin/tables/:table/keys", KeyCalls::search);
    }

    private static Response search(AdminCall call) throws IOException {
        AdminCaller caller = call.caller();
        caller.require("SELECT", call.table());
        DedupTable guard = call.refusePrimaryKeyTable().guard();
        List<ObjectNode> given = call.body(KeyList.class, EXAMPLE).keys();
        if (given == null || given.isEmpty() || given.size() > MAX_KEYS) {
            throw new AdminException(400, "Field 'keys' must list 1 to " + MAX_KEYS + " keys, as in " + EXAMPLE);
        }
        TableSchema schema = guard.keySchema();
        Keys keys = JsonKeys.encode(caller.clickHouse(), schema, given);
        BitSet known = guard.containsFresh(keys);
        List<List<RawValue>> stored = StoredRows.find(caller, guard.table(), schema, keys);
        // An account that may insert can learn the same from an insert's summary.
        boolean mayLearnAnyKey = caller.holds("INSERT", guard.table());
        var findings = new ArrayList<Finding>();
        for (int i = 0; i < given.size(); i++) {
            List<RawValue> rows = stored.get(i);
            findings.add(new Finding(given.get(i), (mayLearnAnyKey || !rows.isEmpty()) ? known.get(i) : null, rows));
        }
        return Response.ok(Map.of("keys", findings));
    }
}
