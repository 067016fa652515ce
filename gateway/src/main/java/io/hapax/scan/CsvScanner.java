package io.hapax.scan;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.stream.Collectors.joining;

import io.hapax.rows.InsertFormat;
import io.hapax.types.ColumnType;
import io.hapax.types.ColumnType.Kind;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;

/**
 * Scans CSV. ClickHouse does not split at delimiters first: it hands the stream to each column's reader. Fields whose
 * reader could run past a delimiter or a line end are therefore checked as well as split. For one thread at a time.
 */
final class CsvScanner extends DelimitedScanner {

    private Step[] steps;

    /** Where a field stands, which decides what it means when it is empty or NULL. */
    private enum Place {
        COLUMN,
        /** Here it would stand for the whole Tuple. */
        FIRST_ELEMENT,
        /** Here an empty field goes to the element's reader. */
        LATER_ELEMENT
    }

    /**
     * How to pass one field, worked out once. A Tuple takes a field for each element.
     *
     * @param text whether ClickHouse reads the field as a string, in which a single quote means nothing
     */
    private record Step(Kind kind, boolean text, boolean checked, Place place, int capture) {
        static Step[] of(Field[] fields, ParseSettings settings) {
            var steps = new ArrayList<Step>();
            for (Field field : fields) {
                add(field.type(), field.capture(), Place.COLUMN, settings, steps);
            }
            return steps.toArray(Step[]::new);
        }

        private static void add(ColumnType type, int capture, Place place, ParseSettings settings, List<Step> to) {
            Kind kind = type.plain().kind();
            Scan.require(kind != Kind.OPAQUE && (kind != Kind.TUPLE || !type.nullable()), FallbackReason.TYPE);
            if (kind == Kind.TUPLE) {
                for (int i = 0; i < type.elements().size(); i++) {
                    add(
                            type.elements().get(i),
                            capture,
                            i == 0 ? Place.FIRST_ELEMENT : Place.LATER_ELEMENT,
                            settings,
                            to);
                }
            } else {
                boolean checked = capture == Field.NOT_CAPTURED && DateTimes.mayOverrun(kind, settings.bestEffort());
                to.add(new Step(kind, kind == Kind.STRING || kind == Kind.FIXED_STRING, checked, place, capture));
            }
        }
    }

    private CsvScanner(ColumnMapping mapping, InsertFormat inTableOrder, Step[] steps) {
        super(mapping, ValueSyntax.CSV, mapping.settings.csvDelimiter(), inTableOrder);
        this.steps = steps;
    }

    static Supplier<SpanScanner> prepare(ColumnMapping mapping) {
        InsertFormat insertFormat = formatOf(mapping, namesOf(mapping.fields));
        Step[] steps = Step.of(mapping.fields, mapping.settings);
        return () -> new CsvScanner(mapping, insertFormat, steps);
    }

    private static InsertFormat formatOf(ColumnMapping mapping, List<byte[]> names) {
        String delimiter = String.valueOf(mapping.settings.csvDelimiter());
        // A lone \n would take a \r that follows it for its own.
        String header = names.stream()
                .map(name -> '"' + new String(name, ISO_8859_1).replace("\"", "\"\"") + '"')
                .collect(joining(delimiter, "", "\r\n"));
        // The parallel parser cuts its input by counting quotes, even those inside an unquoted value.
        return withNames(
                mapping, header, Map.of("format_csv_delimiter", delimiter, "input_format_parallel_parsing", "0"));
    }

    @Override
    InsertFormat reorder(Field[] fields, List<byte[]> names) {
        steps = Step.of(fields, mapping.settings);
        return formatOf(mapping, names);
    }

    @Override
    int readString(Input in, int from, List<byte[]> into) {
        int start = skipBlanks(in, from);
        int end = valueEnd(in, start);
        into.add(isQuoted(in, start, end) ? Escapes.CSV.decode(in, start + 1, end - 1) : in.copy(start, end));
        return skipBlanks(in, end);
    }

    @Override
    int row(Input in, int from) {
        int at = from;
        for (int i = 0; ; i++) {
            Step step = steps[i];
            int start = skipBlanks(in, at);
            int end = valueEnd(in, start);
            if (step.checked || step.place == Place.FIRST_ELEMENT) {
                check(step, in, start, end);
            }
            Scan.require(start == end || in.bytes[start] != '\'' || step.text, FallbackReason.SYNTAX);
            if (step.capture != Field.NOT_CAPTURED) {
                found(step.capture, start, end);
            }
            if (i + 1 == steps.length) {
                return skipBlanks(in, end);
            }
            at = end < in.limit && in.bytes[end] == delimiter ? end + 1 : in.expect(skipBlanks(in, end), delimiter);
        }
    }

    /** The end of a value, with its closing quote or without its trailing blanks. */
    private int valueEnd(Input in, int start) {
        if (in.endsAt(start)) {
            return start;
        }
        if (in.bytes[start] == '"') {
            int end = afterQuote(in, start + 1);
            while (!in.endsAt(end) && in.bytes[end] == '"') {
                in.hasEscapes = true;
                end = afterQuote(in, end + 1);
            }
            return end;
        }
        int end = in.find(start, delimiter, '\n', '\r');
        // ClickHouse keeps the trailing blanks of a value that ends the input, but not once a line end follows.
        Scan.require(!in.endsAt(end) || !isBlank(in.bytes[end - 1]), FallbackReason.SYNTAX);
        while ((long) end - start > 0 && isBlank(in.bytes[end - 1])) {
            end--;
        }
        return end;
    }

    private static int afterQuote(Input in, int from) {
        return in.advance(in.find(from, '"', '"'), 1);
    }

    private void check(Step step, Input in, int start, int end) {
        if (syntax.isNull(in, start, end) || (start == end && step.place != Place.LATER_ELEMENT)) {
            Scan.require(step.place != Place.FIRST_ELEMENT, FallbackReason.SYNTAX);
        } else if (step.checked) {
            int quote = isQuoted(in, start, end) ? 1 : 0;
            boolean bestEffort = mapping.settings.bestEffort();
            Scan.require(
                    DateTimes.wellFormed(step.kind, bestEffort, in.bytes, start + quote, end - quote),
                    FallbackReason.SYNTAX);
        }
    }

    /** A line ends in \n, \r\n or \n\r. */
    @Override
    int nextRow(Input in, int rowEnd) {
        if (in.endsAt(rowEnd)) {
            return rowEnd;
        }
        boolean crlf = in.bytes[rowEnd] == '\r';
        int next = in.expect(crlf ? rowEnd + 1 : rowEnd, '\n');
        if (in.endsAt(next) || in.bytes[next] != '\r') {
            return next;
        }
        Scan.require(
                !crlf, FallbackReason.SYNTAX); // whether a second \r belongs to the line end depends on the last value
        return next + 1;
    }

    private static boolean isQuoted(Input in, int from, int to) {
        return from < to && in.bytes[from] == '"';
    }

    private static int skipBlanks(Input in, int from) {
        int at = from;
        while ((long) in.limit - at > 0 && isBlank(in.bytes[at])) {
            at++;
        }
        return at;
    }

    private static boolean isBlank(byte b) {
        return b == ' ' || b == '\t';
    }
}
