package io.hapax.ingest;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.sql.Sql;
import io.hapax.sql.Tokenizer;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.roaringbitmap.RoaringBitmap;

/**
 * Finds the staged rows that do not determine their key. Such rows would all get the same key, and be dropped as
 * duplicates, or a new key each time they are sent. A row may leave out a key column only if that has a declared,
 * deterministic default, and some part of the key still depends on the row. For a primary-key table, every column that
 * is not nullable must be given. For one thread and one use.
 */
final class MissingKeys {
    private final Insert insert;
    private final TableSchema schema;
    private final List<String> listed;
    private final List<Column> key;

    /** The key's columns and all that their defaults read, each after its own inputs. */
    private final Map<Column, List<Column>> inputs = new LinkedHashMap<>();

    private final Set<Column> varying = new HashSet<>();
    private final List<Finding> findings = new ArrayList<>();

    private record Finding(RoaringBitmap rows, String reason) {}

    /** @param listed the column list under which the rows are staged */
    MissingKeys(Insert insert, TableSchema schema, List<String> listed, Ingest.Volatility volatility)
            throws IOException {
        this.insert = insert;
        this.schema = schema;
        this.listed = listed;
        this.key = schema.keyColumns().stream()
                .filter(column -> !insert.settings().observed())
                .filter(column -> !insert.isUpsert() || !mayBeLeftOut(column.type()))
                .toList();
        var seen = new HashSet<Column>();
        key.forEach(column -> addInputs(column, seen));
        for (Column column : inputs.keySet()) {
            if (hasDefault(column)
                    && !volatility.varyingColumns(List.of(column)).isEmpty()) {
                varying.add(column);
            }
        }
    }

    /** In a primary-key table, an empty array, map or bitmap stands for NULL. */
    private static boolean mayBeLeftOut(String type) {
        return Insert.isNullable(type) || type.matches("(?s)(Array|Map|AggregateFunction)\\(.*");
    }

    private void addInputs(Column column, Set<Column> seen) {
        if (!seen.add(column)) {
            return;
        }
        var read = new ArrayList<Column>();
        byte[] expression = column.expression().getBytes(UTF_8);
        var tokens = new Tokenizer(expression, 0, expression.length, true);
        for (tokens.next(); tokens.hasToken(); tokens.next()) {
            if (tokens.isName() && !tokens.peek().is('(')) {
                schema.column(tokens.text()).ifPresent(read::add);
            }
        }
        read.forEach(input -> addInputs(input, seen));
        // A lambda's parameter may have a column's name, which would look like a cycle.
        read.retainAll(inputs.keySet());
        inputs.put(column, read);
    }

    private boolean hasDefault(Column column) {
        return !column.expression().isEmpty()
                && (!isSupplied(column) || insert.settings().isOn("input_format_defaults_for_omitted_fields"));
    }

    private boolean isSupplied(Column column) {
        boolean materialized = "1".equals(insert.settings().changed().get("insert_allow_materialized_columns"));
        return listed.isEmpty()
                ? column.insertedByDefault() || (materialized && column.stored())
                : listed.contains(column.name());
    }

    /** The settings for staging. They turn off ClickHouse's refusal of NULLs, which may not name the row as this class does. */
    Map<String, String> pins() {
        var pins = new HashMap<>(insert.settings().tolerance());
        if (insert.isUpsert() && key.stream().allMatch(OmittedValues::canDetect)) {
            pins.putAll(OmittedValues.REPORTING);
        }
        return pins;
    }

    /** Whether {@link #find} may ask for the rows again. */
    boolean mayNeedRows() {
        return !traced().isEmpty();
    }

    private List<Column> traced() {
        return inputs.keySet().stream()
                .filter(column -> isSupplied(column) && OmittedValues.canDetect(column))
                .toList();
    }

    void find(StagingTable staging, OmittedValues.Rows rows) throws IOException {
        if (key.isEmpty()) {
            return;
        }
        List<Column> traced = traced();
        long[] counts = staging.count(Stream.concat(traced.stream().map(OmittedValues::suspect), Stream.of("1"))
                .toList());
        List<Column> suspects = IntStream.range(0, traced.size())
                .filter(index -> counts[index] > 0)
                .mapToObj(traced::get)
                .toList();
        Map<String, RoaringBitmap> omitted = new OmittedValues(
                        staging,
                        schema,
                        this::hasFixedDefault,
                        !insert.settings().tolerance().isEmpty())
                .in(suspects, rows);
        for (Map.Entry<String, RoaringBitmap> column : omitted.entrySet()) {
            Optional<String> flag = insert.sink().deleteFlagExcusing(column.getKey());
            if (flag.isPresent() && !column.getValue().isEmpty()) {
                column.getValue()
                        .andNot(staging.find(List.of(Sql.identifier(flag.get()) + " = 1"))
                                .get(0));
            }
        }
        var all = RoaringBitmap.bitmapOfRange(0, counts[traced.size()]);
        classify(column -> isSupplied(column) ? omitted.getOrDefault(column.name(), new RoaringBitmap()) : all);
    }

    private boolean hasFixedDefault(Column column) {
        return hasDefault(column)
                && !varying.contains(column)
                && inputs.getOrDefault(column, List.of()).isEmpty();
    }

    /** A row lacks its key if a part of it is missing or varies, or if all parts are constants. */
    private void classify(Function<Column, RoaringBitmap> omitting) {
        var undetermined = new HashMap<Column, RoaringBitmap>();
        var constant = new HashMap<Column, RoaringBitmap>();
        inputs.forEach((column, read) -> {
            RoaringBitmap omitted = omitting.apply(column);
            RoaringBitmap varies = varying.contains(column) ? omitted.clone() : new RoaringBitmap();
            RoaringBitmap fixed = omitted.clone();
            for (Column input : read) {
                varies.or(RoaringBitmap.and(omitted, Objects.requireNonNull(undetermined.get(input))));
                fixed.and(Objects.requireNonNull(constant.get(input)));
            }
            undetermined.put(column, varies);
            constant.put(column, fixed);
        });
        RoaringBitmap sameKey = omitting.apply(key.get(0)).clone();
        for (Column column : key) {
            String lacks = insert.isUpsert()
                    ? "the row gives no value for the column " + column.name() + ", which holds no NULL"
                    : "the row gives no value for the key column " + column.name();
            findings.add(
                    hasDefault(column)
                            ? new Finding(
                                    Objects.requireNonNull(undetermined.get(column)),
                                    lacks + ", whose default would differ if the row were sent again")
                            : new Finding(omitting.apply(column), lacks));
            sameKey.and(Objects.requireNonNull(constant.get(column)));
        }
        findings.add(new Finding(
                sameKey,
                "the row gives no value for the key column " + String.join(" or ", Insert.names(key))
                        + ", nor for a column that a default reads, so all such rows would share one key"));
    }

    /** Throws for the first of the staged rows {@code [from, to)} that lacks its key, numbering them from 1. */
    void check(long from, long to) throws ClickHouseException {
        Optional<Map.Entry<Long, String>> first = findings.stream()
                .map(finding -> Map.entry(finding.rows().nextValue((int) from), finding.reason()))
                .filter(found -> found.getKey() >= from && found.getKey() < to)
                .min(Map.Entry.comparingByKey());
        if (first.isPresent()) {
            throw ErrorCode.BAD_ARGUMENTS.because(
                    first.get().getValue() + " (at row " + (first.get().getKey() - from + 1) + ")");
        }
    }
}
