package io.hapax.scan;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.stream.Collectors.joining;

import io.hapax.rows.InsertFormat;
import io.hapax.types.ColumnType.Kind;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Scans TabSeparated. ClickHouse does not split at tabs first: it hands the stream to each column's reader. Fields whose
 * reader could run past a tab or a line end are therefore checked as well as split. For one thread at a time.
 */
final class TsvScanner extends DelimitedScanner {
    private Step[] steps;

    /** How to pass one field, worked out once. */
    private record Step(
            Kind kind, boolean checked, @Nullable Literal literal, int capture) {
        static Step[] of(Field[] fields, ParseSettings settings) {
            return Arrays.stream(fields).map(field -> of(field, settings)).toArray(Step[]::new);
        }

        private static Step of(Field field, ParseSettings settings) {
            Kind kind = field.type().plain().kind();
            Scan.require(kind != Kind.OPAQUE, FallbackReason.TYPE);
            boolean nested = kind == Kind.ARRAY || kind == Kind.MAP || kind == Kind.TUPLE;
            boolean checked = nested || (!field.isCaptured() && DateTimes.mayOverrun(kind, settings.bestEffort()));
            return new Step(kind, checked, nested ? new Literal(field.type(), settings) : null, field.capture());
        }
    }

    private TsvScanner(ColumnMapping mapping, InsertFormat inTableOrder, Step[] steps) {
        super(mapping, ValueSyntax.TSV, '\t', inTableOrder);
        this.steps = steps;
    }

    static Supplier<SpanScanner> prepare(ColumnMapping mapping) {
        InsertFormat insertFormat = formatOf(mapping, namesOf(mapping.fields));
        Step[] steps = Step.of(mapping.fields, mapping.settings);
        return () -> new TsvScanner(mapping, insertFormat, steps);
    }

    private static InsertFormat formatOf(ColumnMapping mapping, List<byte[]> names) {
        String header = names.stream()
                .map(name -> new String(name, ISO_8859_1)
                        .replace("\\", "\\\\")
                        .replace("\t", "\\t")
                        .replace("\n", "\\n")
                        .replace("\r", "\\r")
                        .replace("\u00ef\u00bb\u00bf", "\\xEF\\xBB\\xBF"))
                .collect(joining("\t", "", "\n"));
        return withNames(mapping, header, Map.of());
    }

    @Override
    InsertFormat reorder(Field[] fields, List<byte[]> names) {
        steps = Step.of(fields, mapping.settings);
        return formatOf(mapping, names);
    }

    @Override
    int readString(Input in, int from, List<byte[]> into) {
        int end = fieldEnd(in, from);
        Scan.require(end == from || in.bytes[end - 1] != '\r', FallbackReason.SYNTAX); // ClickHouse refuses DOS files
        into.add(Escapes.TSV.decode(in, from, end));
        return end;
    }

    private static int fieldEnd(Input in, int from) {
        int at = in.find(from, '\t', '\n', '\\');
        while (!in.endsAt(at) && in.bytes[at] == '\\') {
            at = in.find(Escapes.skipBackslash(in, at), '\t', '\n', '\\');
        }
        return at;
    }

    @Override
    int row(Input in, int from) {
        int end = from - 1;
        for (Step step : steps) {
            int at = end < from ? from : in.expect(end, '\t');
            in.at(at); // an empty last value is not the same at the end of the input as before a line end
            end = fieldEnd(in, at);
            if (step.checked && !syntax.isNull(in, at, end)) {
                check(step, in, at, end);
            }
            if (step.capture != Field.NOT_CAPTURED) {
                found(step.capture, at, end);
            }
        }
        return end;
    }

    private void check(Step step, Input in, int from, int to) {
        Scan.require(
                step.literal == null
                        ? DateTimes.wellFormed(step.kind, mapping.settings.bestEffort(), in.bytes, from, to)
                        : step.literal.skip(in, from) == to,
                FallbackReason.SYNTAX);
    }

    @Override
    int nextRow(Input in, int rowEnd) {
        return in.endsAt(rowEnd) ? rowEnd : in.expect(rowEnd, '\n');
    }
}
