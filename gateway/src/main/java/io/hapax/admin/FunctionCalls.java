package io.hapax.admin;

import io.hapax.api.DedupTable;
import io.hapax.rows.Keys;
import io.hapax.rows.KeysBuilder;
import io.hapax.sql.TableName;
import io.hapax.tables.Tables;
import io.hapax.types.ColumnType;
import io.hapax.types.TableSchema;
import io.hapax.udf.KeyCasts;
import io.hapax.udf.SqlFunction;
import io.hapax.upsert.PrimaryKeyTable;
import io.vertx.core.buffer.Buffer;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Objects;

/**
 * Evaluates the SQL functions, RowBinary in and out. A materialized view may call one during a commit, so nothing here
 * may wait for a guarded table's commits.
 */
record FunctionCalls(Tables tables, Readers readers, KeyCasts casts) {
    private static final int NULLABLE_ID_BYTES = 1 + Long.BYTES;
    private static final int MAX_RESPONSE_BYTES = 64 << 20;

    /** Keys are fetched in slices, so that the size limit is checked before many long keys fill the heap. */
    private static final int IDS_AT_A_TIME = 512;

    void addTo(Routes routes) {
        routes.post("/admin/tables/:table/functions/:function", this::evaluate);
    }

    private Response evaluate(AdminCall call) throws IOException {
        SqlFunction function = SqlFunction.named(call.pathParam("function"))
                .orElseThrow(
                        () -> new AdminException(404, "The functions are " + Arrays.toString(SqlFunction.values())));
        AdminCaller caller = call.caller();
        TableName table = call.table();
        try {
            readers.require(caller, "SELECT", table);
            if (function == SqlFunction.ID) {
                readers.require(caller, "INSERT", table);
            }
        } catch (AdminException refusal) {
            throw new AdminException(refusal.status, refusal.getMessage() + " (account " + caller.account() + ")");
        }
        if (readers.hasRowPolicy(table)) {
            throw new AdminException(403, "Table " + table + " has a row policy, which the functions would bypass");
        }
        Buffer results = switch (function) {
            case ID -> ids(readers.table(table), call);
            case KEY -> keys(readers.table(table), call.body());
            case SEEN -> seen(table, call);
        };
        return new Response(200, "application/octet-stream", results);
    }

    private Buffer ids(PrimaryKeyTable table, AdminCall call) throws IOException {
        long[] ids = table.ids(keysOf(call, keyTypes(table)));
        ByteBuffer results = ByteBuffer.allocate(ids.length * Long.BYTES).order(ByteOrder.LITTLE_ENDIAN);
        results.asLongBuffer().put(ids);
        return Buffer.buffer(results.array());
    }

    private Buffer keys(PrimaryKeyTable table, Buffer body) throws IOException {
        long[] ids = idsIn(body);
        var found = new BitSet(ids.length);
        var keys = new KeysBuilder();
        for (int from = 0; from < ids.length; from += IDS_AT_A_TIME) {
            byte[][] slice = table.keys(Arrays.copyOfRange(ids, from, Math.min(ids.length, from + IDS_AT_A_TIME)));
            for (int i = 0; i < slice.length; i++) {
                if (slice[i] != null) {
                    found.set(from + i);
                    keys.add(slice[i], 0, slice[i].length);
                }
            }
            if (keys.sizeBytes() > MAX_RESPONSE_BYTES) {
                throw new AdminException(413, "The keys of one block take more than 64 MiB; lower max_block_size");
            }
        }
        Keys texts = casts.toText(keys.build(), keyTypes(table));
        Buffer results = Buffer.buffer(ids.length + texts.start(texts.count()));
        int next = 0;
        for (int row = 0; row < ids.length; row++) {
            results.appendByte((byte) (found.get(row) ? 0 : 1));
            if (found.get(row)) {
                results.appendBytes(texts.bytes(), texts.start(next), texts.end(next) - texts.start(next));
                next++;
            }
        }
        return results;
    }

    /** NULL becomes 0, which no key has. */
    private static long[] idsIn(Buffer body) throws AdminException {
        var ids = new long[Math.min(body.length(), SqlFunction.MAX_ROWS)];
        int count = 0;
        int at = 0;
        while (at < body.length()) {
            boolean isNull = body.getByte(at) != 0;
            int end = at + (isNull ? 1 : NULLABLE_ID_BYTES);
            if (end > body.length() || count == ids.length) {
                throw new AdminException(
                        400, "The body must be at most " + SqlFunction.MAX_ROWS + " Nullable(Int64) in RowBinary");
            }
            ids[count++] = isNull ? 0 : body.getLongLE(at + 1);
            at = end;
        }
        return Arrays.copyOf(ids, count);
    }

    private Buffer seen(TableName table, AdminCall call) throws IOException {
        DedupTable guarded = tables.find(table)
                .filter(guard -> guard.options().primaryKey() == null)
                .orElseThrow(() -> new AdminException(404, "Table " + table + " is not a guarded table"));
        TableSchema schema = guarded.keySchema();
        Keys keys = keysOf(
                call,
                schema.keyColumns().stream()
                        .map(column -> ColumnType.parse(column.type()))
                        .toList());
        var results = new byte[keys.count()];
        guarded.containsCached(keys, schema).stream().forEach(row -> results[row] = 1);
        return Buffer.buffer(results);
    }

    private Keys keysOf(AdminCall call, List<ColumnType> key) throws IOException {
        return casts.toKeys(
                Objects.requireNonNullElse(call.queryParam("type"), ""),
                call.body().getBytes(),
                key);
    }

    private static List<ColumnType> keyTypes(PrimaryKeyTable table) {
        return table.upsertSchema().declaration.key().stream()
                .map(table.upsertSchema()::typeOf)
                .toList();
    }
}
