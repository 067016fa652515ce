package io.hapax.ingest;

import io.hapax.sql.Token;
import io.hapax.sql.Tokenizer;
import java.util.Locale;
import java.util.Optional;

/** Finds the two ways in which a record is not whole rows and ClickHouse takes it without a word. */
final class RecordValidator {
    private RecordValidator() {}

    /** Why the record must be rejected, if so. */
    static Optional<String> of(byte[] record, String format, InsertSettings settings) {
        String delimiter = settings.changed().getOrDefault("format_csv_delimiter", ",");
        if (format.toUpperCase(Locale.ROOT).startsWith("CSV") && endsInQuotes(record, delimiter)) {
            return Optional.of("The record ends within a quoted value");
        }
        if (format.equalsIgnoreCase("Values") && goesOnAfterSemicolon(record)) {
            return Optional.of("The record goes on after a semicolon");
        }
        return Optional.empty();
    }

    private static boolean endsInQuotes(byte[] csv, String delimiter) {
        boolean quoted = false;
        // A quote opens a value at its start, and straight after a closing quote the two stand for one.
        boolean mayOpen = true;
        for (int at = 0; at < csv.length; at++) {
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

    private static boolean goesOnAfterSemicolon(byte[] values) {
        var tokens = new Tokenizer(values, 0, values.length, true);
        tokens.next();
        while (tokens.hasToken() && !tokens.is(';')) {
            tokens.next();
        }
        return tokens.is(';') && tokens.peek().token() != Token.END;
    }
}
