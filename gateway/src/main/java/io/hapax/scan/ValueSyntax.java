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
        } else if (from < to && in.bytes[from] == (this == SQL ? '\'' : '"')) {
            StopScan.require(reader.kind != Kind.BOOL, FallbackReason.KEY_SPELLING);
            (this == JSON ? Escapes.JSON : this == CSV ? Escapes.CSV : Escapes.SQL)
                    .put(reader, in, from + 1, to - 1, out);
        } else {
            StopScan.require(from < to, FallbackReason.KEY_MISSING);
            StopScan.require(takesUnquoted(reader.kind, in, from, to), FallbackReason.KEY_SPELLING);
            reader.putText(in.bytes, from, to, out);
        }
    }

    private boolean takesUnquoted(Kind kind, Input in, int from, int to) {
        if (this != JSON) {
            // In SQL a bare number counts ticks, where a quoted one counts seconds.
            return this == CSV || kind != Kind.DATE_TIME64;
        }
        return switch (kind) {
            case SIGNED, UNSIGNED, DECIMAL, FLOAT, BOOL -> true;
            case STRING, DATE_TIME -> in.skipDigits(from) == to;
            default -> false;
        };
    }
}
