package io.hapax.ingest;

import io.hapax.clickhouse.ClickHouseException;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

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

    /**
     * Splits two or more items of a row each into smaller pieces, in their order. The one that the error names gets a piece of
     * its own, and those after it are halved, so that many bad rows cost few and small statements.
     */
    static <T> List<List<T>> splitAt(String message, List<T> items) {
        Matcher found = NUMBER.matcher(message);
        long named = found.find() ? Long.parseLong(found.group(2)) - 1 : -1;
        int suspect = named >= 0 && named < items.size() ? (int) named : items.size() / 2;
        int middle = (suspect + 1 + items.size()) / 2;
        return Stream.of(
                        items.subList(0, suspect),
                        items.subList(suspect, suspect + 1),
                        items.subList(suspect + 1, middle),
                        items.subList(middle, items.size()))
                .filter(piece -> !piece.isEmpty())
                .toList();
    }
}
