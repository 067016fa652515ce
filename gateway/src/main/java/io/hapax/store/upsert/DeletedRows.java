package io.hapax.store.upsert;

import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.Request;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.upsert.merge.UpsertSchema;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.Collectors;

/** Reads from a primary-key table's changelog what a key's row held when it was deleted. */
public record DeletedRows(ClickHouse clickHouse, TableName table, UpsertSchema schema) {
    private static final int MAX_DELETES = 100;

    /**
     * A delete, or else the key's present state.
     *
     * @param version the hidden version of that write
     * @param values of the columns that were asked for, each as JSON
     */
    @SuppressWarnings("ArrayRecordComponent")
    public record Entry(boolean isDelete, byte[] version, List<byte[]> values) {}

    /** The key's present state and its latest deletes, as far as they have versions. The key is a JSON object. */
    public List<Entry> of(byte[] key, List<String> columns) throws IOException {
        List<String> keyColumns = schema.declaration.key();
        String values = columns.stream()
                .map(column -> ", hex(ifNull(toJSONString(" + Sql.identifier(column) + "), 'null'))")
                .collect(Collectors.joining());
        String sql = """
                SELECT toUInt8(_kind = 'change'), hex(substring(_event, 2))%s FROM %s
                WHERE (_kind = 'row' OR (_kind = 'change' AND _change_type = '-D')) AND startsWith(_event, 'v')
                AND (%s) IN (SELECT * FROM format(JSONEachRow, %s, unhex('%s')))
                ORDER BY _log_offset DESC LIMIT %d FORMAT TSV""".formatted(
                        values,
                        StorageNames.storageOf(table).quoted(),
                        Sql.identifiers(keyColumns),
                        Sql.literal(schema.structure(keyColumns)),
                        HexFormat.of().formatHex(key),
                        MAX_DELETES);
        Request request = Request.of(sql)
                .with("date_time_input_format", "best_effort")
                .with("date_time_output_format", "iso")
                .with("output_format_json_quote_denormals", "1");
        var entries = new ArrayList<Entry>();
        for (String line : clickHouse.text(request).lines().toList()) {
            List<String> fields = List.of(line.split("\t", -1));
            List<byte[]> decoded =
                    fields.stream().skip(1).map(HexFormat.of()::parseHex).toList();
            entries.add(new Entry(fields.get(0).equals("1"), decoded.get(0), decoded.subList(1, decoded.size())));
        }
        return entries;
    }
}
