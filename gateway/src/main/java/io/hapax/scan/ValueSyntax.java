package io.hapax.scan;

import io.hapax.rows.BinaryBuffer;
import io.hapax.types.ColumnType.Kind;

/** How a format spells NULL, and quotes and escapes a value. A {@link ValueReader} reads what is inside. */
enum ValueSyntax {
    JSON,
    CSV,
    TSV,
    /** The literals of Values, and of arrays and maps in CSV and TSV. */
    SQL,
    BINARY;

    boolean isNull(Input in, int from, int to) {
        if (this == JSON) {
            return in.bytes[from] == 'n' && in.spells(from, to, "null");
        }
        if (this == SQL) {
            return Literal.keyword(in, from, "null") == to;
        }
        // In RowBinary every value but NULL has a byte.
        return this == BINARY ? from == to : in.spells(from, to, "\\N");
    }

    /** Puts the value at {@code [from, to)}, which is not NULL. */
    void put(ValueReader reader, Input in, int from, int to, BinaryBuffer out) {
        if (this == BINARY) {
            reader.putBinary(in, from, to, out);
        } else if (this == TSV) {
            Escapes.TSV.put(reader, in, from, to, out);
        } else if (from < to && isQuoted(in, from)) {
            Scan.require(reader.kind != Kind.BOOL, FallbackReason.KEY_SPELLING);
            escapes().put(reader, in, from + 1, to - 1, out);
        } else {
            Scan.require(from < to, FallbackReason.KEY_MISSING);
            Scan.require(takesUnquoted(reader, in, from, to), FallbackReason.KEY_SPELLING);
            reader.putText(in.bytes, from, to, out);
        }
    }

    /** Puts a field of the rows from {@code first} on, up to the first that is absent, NULL or unusual, and returns that. */
    int putRun(ValueReader reader, Input in, FieldSpans spans, int field, int first, BinaryBuffer out) {
        if (this == BINARY) {
            return reader.putBinaryRun(in, spans, field, first, out);
        }
        int end = unquoteRun(reader, in, spans, field, first);
        reader.putTextRun(in.bytes, spans, field, first, end, out);
        return end;
    }

    /** Narrows spans to their values' text, and returns the first row where that has escapes or may be no value. */
    private int unquoteRun(ValueReader reader, Input in, FieldSpans spans, int field, int first) {
        Kind kind = reader.kind;
        boolean nullIsWord = this == JSON || this == SQL;
        boolean anyUnquoted = takesAnyUnquoted(kind);
        int row = first;
        for (; row < spans.rows() && spans.hasBytes(row, field); row++) {
            int from = spans.start(row, field);
            int to = spans.end(row, field);
            if (isQuoted(in, from)) {
                if (kind == Kind.BOOL || escapes().occurIn(in, from + 1, to - 1)) {
                    break;
                }
                spans.set(row, field, from + 1, to - 1);
            } else {
                boolean mayBeNull = nullIsWord
                        ? (in.bytes[from] | 0x20) == 'n'
                        : in.bytes[from] == '\\' || (this == TSV && Escapes.TSV.occurIn(in, from, to));
                if (mayBeNull || !(anyUnquoted || takesUnquoted(reader, in, from, to))) {
                    break;
                }
            }
        }
        return row;
    }

    private boolean isQuoted(Input in, int from) {
        return this != TSV && in.bytes[from] == (this == SQL ? '\'' : '"');
    }

    /** Those of a quoted value. */
    private Escapes escapes() {
        return this == JSON ? Escapes.JSON : this == CSV ? Escapes.CSV : Escapes.SQL;
    }

    private boolean takesUnquoted(ValueReader reader, Input in, int from, int to) {
        Kind kind = reader.kind;
        return takesAnyUnquoted(kind)
                || reader.takesBareTicks(in.bytes, from, to)
                || (this == JSON && (kind == Kind.STRING || kind == Kind.DATE_TIME) && in.skipDigits(from) == to);
    }

    private boolean takesAnyUnquoted(Kind kind) {
        if (this != JSON) {
            // In SQL a bare number may count ticks, where a quoted one counts seconds.
            return this != SQL || kind != Kind.DATE_TIME64;
        }
        return switch (kind) {
            case SIGNED, UNSIGNED, DECIMAL, FLOAT, BOOL -> true;
            default -> false;
        };
    }
}
