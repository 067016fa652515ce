package io.hapax.scan;

import io.hapax.rows.InsertFormat;
import io.hapax.rows.KeysBuilder;
import java.util.Arrays;
import java.util.Map;
import java.util.function.Supplier;

/**
 * Scans Values that hold only literals, or a {@link JdbcExpression}. Scanned rows are committed under the service account,
 * so their format turns expressions off, and whatever would need them is declined. For one thread at a time.
 */
final class ValuesScanner extends SpanScanner {
    private static final byte[] COMMA = {','};
    private static final Map<String, String> NO_EXPRESSIONS = Map.of(
            "input_format_values_interpret_expressions", "0",
            "input_format_values_deduce_templates_of_expressions", "0");

    private final InsertFormat insertFormat;
    private final Literal[] literals;

    private ValuesScanner(ColumnMapping mapping, InsertFormat insertFormat, Literal[] literals) {
        super(mapping, ValueSyntax.SQL, COMMA);
        this.insertFormat = insertFormat;
        this.literals = literals;
    }

    static Supplier<SpanScanner> prepare(ColumnMapping mapping) {
        InsertFormat insertFormat = mapping.positional(NO_EXPRESSIONS);
        Literal[] literals = Arrays.stream(mapping.fields)
                .map(field -> new Literal(field.type(), mapping.settings))
                .toArray(Literal[]::new);
        return () -> new ValuesScanner(mapping, insertFormat, literals);
    }

    @Override
    Opening open(Input in, int from) {
        return new Opening(insertFormat, rowOrEnd(in, in.skipWhitespace(in.skipBom(from))));
    }

    @Override
    InsertFormat remainder(InsertFormat ofRows) {
        return mapping.positional(Map.of());
    }

    @Override
    int row(Input in, int from) {
        int at = from + 1;
        for (int i = 0; i < literals.length; i++) {
            int value = in.skipWhitespace(at);
            int end = literals[i].skip(in, value);
            Field field = mapping.fields[i];
            if (end == Literal.NO_MATCH) {
                end = skipStandIn(field, in, value);
            }
            if (field.isCaptured()) {
                found(field.capture(), value, end);
            }
            at = in.skipWhitespace(end);
            Scan.require(in.at(at++) == (i + 1 < literals.length ? ',' : ')'), FallbackReason.EXPRESSION);
        }
        return at;
    }

    /** Skips what may stand for a whole column's literal. */
    private int skipStandIn(Field field, Input in, int at) {
        JdbcExpression expression =
                JdbcExpression.at(in, at, field.type().plain().kind());
        if (expression != null) {
            foundExpression(at, expression);
            return at + expression.length;
        }
        int end = Math.max(Literal.keyword(in, at, "null"), Literal.keyword(in, at, "default"));
        Scan.require(end != Literal.NO_MATCH, FallbackReason.EXPRESSION);
        Scan.require(!field.isCaptured(), FallbackReason.KEY_MISSING);
        return end;
    }

    @Override
    void putKey(ValueReader reader, Input in, int from, int to, KeysBuilder keys) {
        JdbcExpression expression = JdbcExpression.at(in, from, reader.kind);
        if (expression == null) {
            super.putKey(reader, in, from, to, keys);
        } else {
            byte[] literal = expression.literal(in.bytes, from);
            super.putKey(reader, new Input(literal, literal.length, true), 0, literal.length, keys);
        }
    }

    @Override
    int nextRow(Input in, int rowEnd) {
        return rowOrEnd(in, in.skipOptionalComma(rowEnd));
    }

    private static int rowOrEnd(Input in, int at) {
        if (in.endsAt(at) || in.bytes[at] == '(') {
            return at;
        }
        int end = in.skipWhitespace(in.expect(at, ';'));
        Scan.require(in.endsAt(end), FallbackReason.SYNTAX);
        return end;
    }
}
