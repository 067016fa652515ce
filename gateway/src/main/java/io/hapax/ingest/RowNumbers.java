package io.hapax.ingest;

import io.hapax.clickhouse.ClickHouseException;
import java.util.regex.Pattern;

/** Corrects the row numbers in ClickHouse's errors, which count the rows that it got and not those that the client sent. */
final class RowNumbers {
    private static final Pattern NUMBER = Pattern.compile("(?m)(at row |^Row )(\\d{1,18})");

    private RowNumbers() {}

    static boolean occurIn(String message) {
        return NUMBER.matcher(message).find();
    }

    /** Adds the number of rows that came before the statement. */
    static ClickHouseException after(long rows, ClickHouseException error) {
        String message = NUMBER.matcher(error.getMessage())
                .replaceAll(found -> found.group(1) + (Long.parseLong(found.group(2)) + rows));
        return new ClickHouseException(error.code(), error.status(), message);
    }

    /** For an error whose rows cannot be traced back. */
    static String unknown(String message) {
        return NUMBER.matcher(message).replaceAll("$1?");
    }
}
