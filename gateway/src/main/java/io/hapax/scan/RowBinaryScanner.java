package io.hapax.scan;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.rows.InsertFormat;
import io.hapax.types.BinaryValues;
import io.hapax.types.ColumnType;
import io.hapax.types.ColumnType.Kind;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;

/** Scans RowBinary, alone or with names, types or default flags. For one thread at a time. */
final class RowBinaryScanner extends SpanScanner {

    private final InsertFormat positional;
    private final BinaryValues values;
    private final boolean withDefaults;
    private Step[] steps;

    /** How to pass one field, worked out once. */
    private record Step(ColumnType plain, int width, boolean string, boolean nullable, int capture) {
        static Step[] of(Field[] fields) {
            var steps = new Step[fields.length];
            for (int i = 0; i < steps.length; i++) {
                ColumnType type = fields[i].type();
                ColumnType plain = type.plain();
                steps[i] = new Step(
                        plain, plain.width(), plain.kind() == Kind.STRING, type.nullable(), fields[i].capture());
            }
            return steps;
        }
    }

    private RowBinaryScanner(ColumnMapping mapping, InsertFormat positional, Step[] steps) {
        super(mapping, ValueSyntax.BINARY, new byte[0]);
        this.positional = positional;
        this.steps = steps;
        values = mapping.settings.jsonAsString() ? BinaryValues.JSON_AS_STRING : BinaryValues.DEFAULT;
        withDefaults = mapping.format.variant() == Format.Variant.DEFAULTS;
    }

    static Supplier<SpanScanner> prepare(ColumnMapping mapping) {
        InsertFormat positional = mapping.positional(Map.of());
        Step[] steps = Step.of(mapping.fields);
        return () -> new RowBinaryScanner(mapping, positional, steps);
    }

    @Override
    Opening open(Input in, int from) {
        Opening opening = mapping.format.hasNames() ? readHeader(in, from) : new Opening(positional, from);
        for (Step step : steps) {
            Scan.require(step.plain.kind() != Kind.OPAQUE, FallbackReason.TYPE);
        }
        return opening;
    }

    private Opening readHeader(Input in, int from) {
        int count = in.varint(from);
        var names = new ArrayList<byte[]>();
        var types = new ArrayList<byte[]>();
        int at = readStrings(in, in.varintEnd(from), count, names);
        at = readStrings(in, at, mapping.format.hasTypes() ? count : 0, types);
        Field[] fields = mapping.fieldsNamed(names);
        Scan.require(types.isEmpty() || ColumnMapping.typesMatch(fields, types), FallbackReason.COLUMNS);
        for (int i = 0; i < count; i++) {
            if (fields[i].isUnknown()) {
                Scan.require(!types.isEmpty(), FallbackReason.COLUMNS);
                fields[i] = new Field("", ColumnType.parse(new String(types.get(i), UTF_8)), Field.NOT_CAPTURED);
            }
        }
        steps = Step.of(fields);
        return new Opening(mapping.named(mapping.format, in.copy(from, at), Map.of()), at);
    }

    private static int readStrings(Input in, int from, int count, List<byte[]> into) {
        Scan.require(count <= ColumnMapping.MAX_HEADER_FIELDS, FallbackReason.LIMIT);
        int at = from;
        for (int i = 0; i < count; i++) {
            int end = in.skipBinaryString(at);
            into.add(in.copy(in.varintEnd(at), end));
            at = end;
        }
        return at;
    }

    @Override
    int row(Input in, int from) {
        int at = from;
        for (Step step : steps) {
            if (withDefaults && flag(in, at++)) {
                Scan.require(step.capture == Field.NOT_CAPTURED, FallbackReason.KEY_MISSING);
                continue;
            }
            boolean isNull = step.nullable && flag(in, at++);
            int start = at;
            if (!isNull) {
                at = skip(step, in, at);
            }
            if (step.capture != Field.NOT_CAPTURED) {
                found(step.capture, start, at);
            }
        }
        return at;
    }

    private int skip(Step step, Input in, int at) {
        if (step.width > 0) {
            return in.advance(at, step.width);
        }
        return step.string ? in.skipBinaryString(at) : Input.checked(values.skip(step.plain, in.bytes, at, in.limit));
    }

    private static boolean flag(Input in, int at) {
        byte flag = in.at(at);
        Scan.require((flag & 0xFE) == 0, FallbackReason.SYNTAX);
        return flag == 1;
    }

    @Override
    int nextRow(Input in, int rowEnd) {
        return rowEnd;
    }
}
