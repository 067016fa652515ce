package io.hapax.admin;

import io.hapax.clickhouse.Request;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.store.upsert.StorageNames;
import io.hapax.upsert.merge.UpsertSchema;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Reads one page of a primary-key table, in key order, as the table was at some changelog offsets. It reads the current rows,
 * and then takes back the changes from those offsets on, so writes need not wait and the gateway keeps nothing between pages.
 *
 * @param offsets one for each bucket
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
record TableSnapshotPage(AdminCaller caller, TableName table, UpsertSchema schema, long[] offsets) {
    /** The start of a row that {@link #select} has read. */
    private static final Pattern HEAD = Pattern.compile("\\{\"_hapax_key\":\"(\\w*)\",\"_hapax_type\":\"(..)\",");

    /**
     * The rows, each as the JSON of a {@code +I} change.
     *
     * @param lastKey in hexadecimal RowBinary; empty on the last page
     */
    record Page(Collection<String> rows, Optional<String> lastKey) {}

    private record Found(String key, String type, String row) {}

    /** @param after the last key of the page before */
    Page read(Optional<String> after, long limit) throws IOException {
        String key = Sql.identifiers(schema.declaration.key());
        String above =
                after.isEmpty() ? "1" : isAbove(0, "(SELECT min(tuple(%s)) FROM %s)".formatted(key, Request.KEYS));
        List<Found> current = select(
                "'+I'",
                "%s WHERE %s ORDER BY %s LIMIT %d".formatted(table.quoted(), above, key, limit),
                after.orElse(""));
        Optional<String> last =
                current.size() < limit ? Optional.empty() : Optional.of(current.get(current.size() - 1).key);

        // This query starts after the first has ended, so it sees every change that the first one saw.
        String source =
                "%s WHERE _log_offset >= %d AND _log_offset >= CAST('%s', 'Array(UInt64)')[_bucket + 1] AND %s AND %s ORDER BY _log_offset LIMIT 1 BY %s"
                        .formatted(
                                StorageNames.changelogOf(table).quoted(),
                                Arrays.stream(offsets).min().orElseThrow(),
                                Arrays.toString(offsets),
                                above,
                                last.isEmpty()
                                        ? "1"
                                        : "NOT "
                                                + isAbove(
                                                        0,
                                                        "(SELECT max(tuple(%s)) FROM %s)".formatted(key, Request.KEYS)),
                                key);
        var rows = new LinkedHashMap<String, String>();
        current.forEach(found -> rows.put(found.key, found.row));
        for (Found first : select("_change_type", source, after.orElse("") + last.orElse(""))) {
            if (first.type.equals("+I")) {
                rows.remove(first.key);
            } else if (first.type.startsWith("-")) {
                rows.put(first.key, first.row);
            }
        }
        return new Page(rows.values(), last);
    }

    /** Compares column by column, because ClickHouse would not use its index to compare whole tuples. */
    private String isAbove(int position, String bound) {
        List<String> key = schema.declaration.key();
        String value = " tupleElement(" + bound + ", " + (position + 1) + ")";
        String column = Sql.identifier(key.get(position));
        return position == key.size() - 1
                ? "(" + column + " >" + value + ")"
                : "(" + column + " >" + value + " OR (" + column + " =" + value + " AND " + isAbove(position + 1, bound)
                        + "))";
    }

    private List<Found> select(String type, String source, String hexKeys) throws IOException {
        List<String> key = schema.declaration.key();
        String sql =
                "SELECT hex(formatRow('RowBinary', %s)) AS _hapax_key, %s AS _hapax_type, %s FROM %s FORMAT JSONEachRow"
                        .formatted(Sql.identifiers(key), type, Readers.columns(schema), source);
        byte[] keys = HexFormat.of().parseHex(hexKeys);
        Request request = Request.of(sql).as(caller.account()).withKeys(schema.structure(key), keys, keys.length);
        var found = new ArrayList<Found>();
        for (String line : caller.clickHouse().text(request).lines().toList()) {
            Matcher head = HEAD.matcher(line);
            if (!head.lookingAt()) {
                throw new IOException("ClickHouse's answer is not in the form that was asked for");
            }
            found.add(
                    new Found(head.group(1), head.group(2), "{\"_change_type\":\"+I\"," + line.substring(head.end())));
        }
        return found;
    }
}
