package io.hapax.ingest;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.sql.Token;
import io.hapax.sql.Tokenizer;
import java.util.Locale;

/** Checks that a record is whole rows, in the two cases where ClickHouse would silently accept it if it is not. */
final class RecordFraming {
    private RecordFraming() {}

    static void requireWhole(String format, InsertSettings settings, byte[] bytes, int from, int to)
            throws ClickHouseException {
        String delimiter = settings.changed().getOrDefault("format_csv_delimiter", ",");
        if (format.toUpperCase(Locale.ROOT).startsWith("CSV") && endsInQuotes(bytes, from, to, delimiter)) {
            throw ErrorCode.BAD_ARGUMENTS.because("the record ends within a quoted value");
        }
        if (format.equalsIgnoreCase("Values") && continuesAfterSemicolon(bytes, from, to)) {
            throw ErrorCode.BAD_ARGUMENTS.because("the record continues after a semicolon");
        }
    }

    private static boolean endsInQuotes(byte[] csv, int from, int to, String delimiter) {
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
