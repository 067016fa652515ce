package io.hapax.ingest;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.scan.FieldTree;
import io.hapax.sql.Token;
import io.hapax.sql.Tokenizer;
import java.util.Locale;

/** Tells where a record's rows end, as far as that is needed to keep one record from changing how another is parsed. */
final class RecordFraming {
    private enum Syntax {
        JSON_LINES,
        CSV_LINES,
        TSV_LINES,
        OTHER
    }

    private final String format;
    private final String delimiter;
    private final Syntax syntax;

    RecordFraming(String format, InsertSettings settings) {
        this.format = format.toUpperCase(Locale.ROOT);
        this.delimiter = settings.changed().getOrDefault("format_csv_delimiter", ",");
        this.syntax = switch (this.format) {
            case "JSONEACHROW", "JSONLINES", "NDJSON", "JSONASSTRING" -> Syntax.JSON_LINES;
            case "CSV" -> Syntax.CSV_LINES;
            case "TSV", "TABSEPARATED" -> Syntax.TSV_LINES;
            default -> Syntax.OTHER;
        };
    }

    /** Whether the record is at most one row, which reads the same when lines like it come before and after it. */
    boolean isOneLine(byte[] bytes, int from, int to) {
        return switch (syntax) {
            case JSON_LINES -> FieldTree.isOneJsonObject(bytes, from, to);
            case CSV_LINES -> isPlainLine(bytes, from, to) && !endsInQuotes(bytes, from, to);
            case TSV_LINES -> isPlainLine(bytes, from, to);
            case OTHER -> false;
        };
    }

    /** Not blank, with no byte order mark, no line break inside, and no backslash that would escape the one at its end. */
    private static boolean isPlainLine(byte[] bytes, int from, int to) {
        int end = bytes[to - 1] == '\n' ? to - 1 : to;
        if (end == from || (bytes[from] & 0xFF) >= 0xEF || bytes[end - 1] == '\\') {
            return false;
        }
        boolean blank = true;
        for (int at = from; at < end; at++) {
            if (bytes[at] == '\n' || bytes[at] == '\r') {
                return false;
            }
            blank &= bytes[at] == ' ' || bytes[at] == '\t';
        }
        return !blank;
    }

    /** Throws in the two cases where ClickHouse would silently accept a record that is not whole rows. */
    void requireWhole(byte[] bytes, int from, int to) throws ClickHouseException {
        if (format.startsWith("CSV") && endsInQuotes(bytes, from, to)) {
            throw ErrorCode.BAD_ARGUMENTS.because("the record ends within a quoted value");
        }
        if (format.equals("VALUES") && continuesAfterSemicolon(bytes, from, to)) {
            throw ErrorCode.BAD_ARGUMENTS.because("the record continues after a semicolon");
        }
    }

    private boolean endsInQuotes(byte[] csv, int from, int to) {
        boolean quoted = false;
        // A quote opens a value only at its start. Right after a closing quote, it is an escaped quote.
        boolean mayOpen = true;
        for (int at = from; at < to; at++) {
            byte next = csv[at];
            if (next == '"') {
                quoted = !quoted && mayOpen;
            } else if (!quoted) {
                boolean blank = next == ' ' || next == '\t';
                mayOpen = next == '\n' || next == '\r' || delimiter.indexOf(next) >= 0 || (mayOpen && blank);
            }
        }
        return quoted;
    }

    private static boolean continuesAfterSemicolon(byte[] values, int from, int to) {
        var tokens = new Tokenizer(values, from, to, true);
        tokens.next();
        while (tokens.hasToken() && !tokens.is(';')) {
            tokens.next();
        }
        return tokens.is(';') && tokens.peek().token() != Token.END;
    }
}
