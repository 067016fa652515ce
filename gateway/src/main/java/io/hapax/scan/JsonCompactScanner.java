package io.hapax.scan;

import io.hapax.rows.InsertFormat;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Scans JSONCompactEachRow, alone or with names and types: one array a row. For one thread at a time. */
final class JsonCompactScanner extends SpanScanner {
    private final InsertFormat positional;
    private Step[] steps;

    /** How to pass one field, worked out once. */
    private record Step(@Nullable JsonTimes times, int capture) {
        static Step[] of(Field[] fields, ParseSettings settings) {
            return Arrays.stream(fields)
                    .map(field -> new Step(JsonTimes.in(field.type(), settings), field.capture()))
                    .toArray(Step[]::new);
        }
    }

    private JsonCompactScanner(ColumnMapping mapping, InsertFormat positional, Step[] steps) {
        super(mapping, ValueSyntax.JSON, NEWLINE);
        this.positional = positional;
        this.steps = steps;
    }

    static Supplier<SpanScanner> prepare(ColumnMapping mapping) {
        InsertFormat positional = mapping.positional(Map.of());
        Step[] steps = Step.of(mapping.fields, mapping.settings);
        return () -> new JsonCompactScanner(mapping, positional, steps);
    }

    @Override
    Opening open(Input in, int from) {
        int at = rowOrEnd(in, in.skipWhitespace(from));
        if (!mapping.format.hasNames()) {
            return new Opening(positional, at);
        }
        var names = new ArrayList<byte[]>();
        at = readStrings(in, at, names);
        Field[] fields = mapping.fieldsNamed(names);
        if (mapping.format.hasTypes()) {
            var types = new ArrayList<byte[]>();
            at = readStrings(in, nextRow(in, at), types);
            Scan.require(ColumnMapping.typesMatch(fields, types), FallbackReason.COLUMNS);
        }
        steps = Step.of(fields, mapping.settings);
        return new Opening(mapping.named(mapping.format, in.copy(from, at), Map.of()), nextRow(in, at));
    }

    private static int readStrings(Input in, int from, List<byte[]> into) {
        int at = from;
        do {
            Scan.require(into.size() < ColumnMapping.MAX_HEADER_FIELDS, FallbackReason.LIMIT);
            int open = in.skipWhitespace(in.expect(at, into.isEmpty() ? '[' : ','));
            in.expect(open, '"');
            int end = JsonValues.skipString(in, open);
            into.add(Escapes.JSON.decode(in, open + 1, end - 1));
            at = in.skipWhitespace(end);
        } while (in.at(at) != ']');
        return at + 1;
    }

    @Override
    int row(Input in, int from) {
        int at = from;
        char before = '[';
        for (Step step : steps) {
            int value = in.skipWhitespace(in.expect(at, before));
            int end = JsonValues.skip(in, value, step.times);
            if (step.capture != Field.NOT_CAPTURED) {
                found(step.capture, value, end);
            }
            at = in.skipWhitespace(end);
            before = ',';
        }
        return in.expect(at, ']');
    }

    @Override
    int nextRow(Input in, int rowEnd) {
        return rowOrEnd(in, in.skipOptionalComma(rowEnd));
    }

    private static int rowOrEnd(Input in, int at) {
        Scan.require(in.endsAt(at) || in.bytes[at] == '[', FallbackReason.SYNTAX);
        return at;
    }
}
