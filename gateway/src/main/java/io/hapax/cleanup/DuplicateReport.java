package io.hapax.cleanup;

import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.util.RawValue;
import io.hapax.clickhouse.Request;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.store.server.Json;
import io.hapax.tables.Diagnostics;
import io.hapax.types.Column;
import io.hapax.types.ColumnType;
import java.io.IOException;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import org.apache.commons.lang3.math.NumberUtils;

/**
 * What a {@link Deduplication} would remove, as far as one account can see it.
 *
 * @param differingRows the duplicate rows that differ from the kept row
 * @param differingColumns for each column, the number of keys whose copies differ in it
 * @param sumChanges what would be added to each numeric column's sum; as text, since JSON numbers lose digits
 * @param views the materialized views that have counted the duplicates
 */
public record DuplicateReport(
        String table,
        List<String> key,
        long rows,
        long duplicateRows,
        long duplicateKeys,
        long differingRows,
        Map<String, Long> differingColumns,
        Map<String, String> sumChanges,
        List<Example> examples,
        List<String> views) {
    private static final int EXAMPLES = 5;

    /** A key with its kept row and one of the rows to be removed: one that differs, if any does. */
    public record Example(RawValue key, long copies, RawValue kept, RawValue removed) {}

    /** Runs a query under the caller's account, and returns its rows as JSONCompactEachRow. */
    public interface Reader {
        String query(Request request) throws IOException;
    }

    /** Scans the table for the key that it was inspected with. */
    public static DuplicateReport of(TableName table, Diagnostics.TableReport description, Reader reader)
            throws IOException {
        return new Scan(table, description, reader).run();
    }

    private static final class Scan {
        private final TableName table;
        private final Diagnostics.TableReport description;
        private final Reader reader;
        private final List<String> key;
        private final List<Column> stored;
        private final List<Column> others;
        private final List<Column> numeric;
        private Map<String, String> settings = Map.of();

        Scan(TableName table, Diagnostics.TableReport description, Reader reader) {
            this.table = table;
            this.description = description;
            this.reader = reader;
            key = description.schema().key();
            stored = description.schema().columns().stream()
                    .filter(Column::stored)
                    .toList();
            others = stored.stream()
                    .filter(column -> !key.contains(column.name()))
                    .toList();
            numeric = others.stream()
                    .filter(column -> widened(column).isPresent())
                    .toList();
        }

        DuplicateReport run() throws IOException {
            // A read-only account may not change settings. ClickHouse then spills at half of the account's memory
            // limit.
            if (select("SELECT toUInt8(getSetting('readonly'))").get(0).get(0).asInt() != 1) {
                settings = DuplicateQuery.SETTINGS;
            }
            long rows = select("SELECT count() FROM " + table.quoted())
                    .get(0)
                    .get(0)
                    .asLong();
            var query = new DuplicateQuery(
                    table,
                    key,
                    !description.shards().isEmpty(),
                    description.replicated(),
                    DuplicateQuery.slicesFor(rows));
            var slices = new ArrayList<JsonNode>();
            for (int slice = 0; slice < query.slices(); slice++) {
                slices.addAll(select(summary(query, slice)));
            }
            var differing = new LinkedHashMap<String, Long>();
            for (int i = 0; i < others.size(); i++) {
                differing.put(others.get(i).name(), total(slices, "/3/" + i));
            }
            differing.values().removeIf(keys -> keys == 0);
            var sums = new LinkedHashMap<String, String>();
            for (int i = 0; i < numeric.size(); i++) {
                sums.put(numeric.get(i).name(), negatedSum(slices, "/4/" + i));
            }
            return new DuplicateReport(
                    table.toString(),
                    key,
                    rows,
                    total(slices, "/0"),
                    total(slices, "/1"),
                    total(slices, "/2"),
                    differing,
                    sums,
                    examples(query, slices),
                    description.views().stream()
                            .map(view -> view.name().toString())
                            .toList());
        }

        /** Groups identical copies, then the copies of a key, then all keys. No step holds a key's rows in memory. */
        private String summary(DuplicateQuery query, int slice) {
            String values = others.stream()
                    .map(column -> "sipHash64(formatRow('RowBinary', " + Sql.identifier(column.name()) + "))")
                    .collect(joining(", ", "CAST([", "] AS Array(UInt64))"));
            return """
                    SELECT sum(_hapax_all - 1), count(), sum(_hapax_all - _hapax_like_first), sumForEach(_hapax_differs), [%s],
                        groupArraySorted(%d)((_hapax_all = _hapax_like_first, toString(_hapax_key_hash)))
                    FROM (SELECT any(_hapax_hash) AS _hapax_key_hash, sum(_hapax_copies) AS _hapax_all,
                            argMin(_hapax_copies, _hapax_order) AS _hapax_like_first,
                            arrayMap((low, high) -> low != high, minForEach(_hapax_values), maxForEach(_hapax_values)) AS _hapax_differs%s
                        FROM (SELECT tuple(%s) AS _hapax_key, %s AS _hapax_values, any(%s) AS _hapax_hash, count() AS _hapax_copies,
                                min(%s) AS _hapax_order%s
                            %s GROUP BY _hapax_key, _hapax_values)
                        GROUP BY _hapax_key HAVING _hapax_all > 1)""".formatted(
                    eachNumeric("toString(sum(_hapax_extra%1$d))", ", "),
                    EXAMPLES,
                    eachNumeric(", sum(_hapax_sum%1$d) - argMin(_hapax_one%1$d, _hapax_order) AS _hapax_extra%1$d", ""),
                    query.keyColumns(),
                    values,
                    query.hash(),
                    query.order(),
                    eachNumeric(", sum(%2$s) AS _hapax_sum%1$d, any(%2$s) AS _hapax_one%1$d", ""),
                    query.candidates(slice));
        }

        private String eachNumeric(String template, String separator) {
            return IntStream.range(0, numeric.size())
                    .mapToObj(i -> template.formatted(i, widened(numeric.get(i)).orElseThrow()))
                    .collect(joining(separator));
        }

        /** The column as a type whose sum does not overflow; empty unless it is numeric. */
        private static Optional<String> widened(Column column) {
            ColumnType type = ColumnType.parse(column.type()).plain();
            String wide = switch (type.kind()) {
                case SIGNED, UNSIGNED -> "Int256";
                case DECIMAL -> "Decimal256(" + type.parameters().scale() + ")";
                case FLOAT -> "Float64";
                default -> null;
            };
            return Optional.ofNullable(wide)
                    .map(name -> "ifNull(CAST(%1$s AS Nullable(%2$s)), CAST(0 AS %2$s))"
                            .formatted(Sql.identifier(column.name()), name));
        }

        private static long total(List<JsonNode> slices, String pointer) {
            return slices.stream()
                    .mapToLong(slice -> slice.at(pointer).asLong())
                    .sum();
        }

        private static String negatedSum(List<JsonNode> slices, String pointer) {
            List<String> sums =
                    slices.stream().map(slice -> slice.at(pointer).asText()).toList();
            return sums.stream().allMatch(NumberUtils::isCreatable)
                    ? sums.stream()
                            .map(BigDecimal::new)
                            .reduce(BigDecimal.ZERO, BigDecimal::subtract)
                            .toPlainString()
                    : "nan";
        }

        /** Keys whose copies differ come first. */
        private List<Example> examples(DuplicateQuery query, List<JsonNode> slices) throws IOException {
            String hashes = slices.stream()
                    .flatMap(slice -> slice.get(5).valueStream())
                    .sorted(Comparator.comparing(pair -> pair.get(0).asInt()))
                    .limit(EXAMPLES)
                    .map(pair -> pair.get(1).asText())
                    .collect(joining(", "));
            if (hashes.isEmpty()) {
                return List.of();
            }
            String sql = """
                    SELECT any(_hapax_key), count(), argMin(_hapax_row, _hapax_order) AS _hapax_kept,
                        if(min(_hapax_row) != _hapax_kept, min(_hapax_row), max(_hapax_row)) AS _hapax_removed
                    FROM (SELECT formatRowNoNewline('JSONEachRow', %s) AS _hapax_key, formatRowNoNewline('JSONEachRow', %s) AS _hapax_row,
                        %s AS _hapax_order FROM %s WHERE %s IN (%s))
                    GROUP BY _hapax_key HAVING count() > 1 ORDER BY _hapax_kept = _hapax_removed, _hapax_key""".formatted(
                            query.keyColumns(),
                            Sql.identifiers(stored.stream().map(Column::name).toList()),
                            query.order(),
                            table.quoted(),
                            query.hash(),
                            hashes);
            return select(sql).stream()
                    .map(row -> new Example(
                            new RawValue(row.get(0).asText()),
                            row.get(1).asLong(),
                            new RawValue(row.get(2).asText()),
                            new RawValue(row.get(3).asText())))
                    .toList();
        }

        private List<JsonNode> select(String sql) throws IOException {
            String rows = reader.query(Request.of(sql).with(settings).timeout(DuplicateQuery.TIMEOUT));
            return Json.MAPPER
                    .readerFor(JsonNode.class)
                    .<JsonNode>readValues("[" + String.join(",", rows.lines().toList()) + "]")
                    .readAll();
        }
    }
}
