package io.hapax.ingest;

import io.hapax.api.RefusedException;
import io.hapax.clickhouse.ClickHouseException;
import java.util.Set;
import java.util.regex.Pattern;

/**
 * Tells an error in some rows from one that any rows would have met. An error that is not listed here blames no rows:
 * waiting is safe, and setting good records aside is not.
 */
final class RowErrors {
    private static final int TOO_MANY_PARTS = 252;

    /** A value that cannot be parsed, does not fit its type, or breaks a constraint or a column's expression. */
    private static final Set<Integer> OF_VALUES = Set.of(
            6, 25, 26, 27, 32, 33, 38, 41, 53, 69, 70, 72, 117, 128, 130, 131, 153, 190, 306, 321, 349, 376, 395, 407,
            441, 467, 469, 563, 632, 675, 676, 691);

    /** These have other causes too, but not in a temporary table in memory. 1001 is any error of a format's library. */
    private static final Set<Integer> OF_FORMATS =
            Set.of(7, 8, 9, 10, 13, 15, 20, 36, 42, 43, 44, 50, 62, 271, 344, 723, 728, 748, 1000, 1001);

    /** The gateway's own refusals of a row for a primary-key table: a bad value, a limit, an overflow. */
    private static final Pattern OWN = Pattern.compile("Code: (36|290|321)\\. DB::Exception: Hapax: ");

    private RowErrors() {}

    /** A view can fail with any error, and the table may have taken the rows all the same. */
    static boolean fallsOnRows(RefusedException ofCommit) {
        String message = ofCommit.getMessage();
        if (OWN.matcher(message).lookingAt()) {
            return !message.contains("has run out of ids");
        }
        boolean ofView = message.contains("while pushing to view") || message.contains("\nHapax: ");
        return !ofView && mayFallOnRows(ofCommit);
    }

    static boolean mayFallOnRows(RefusedException ofCommit) {
        return OF_VALUES.contains(ofCommit.code())
                || (ofCommit.code() == TOO_MANY_PARTS && ofCommit.getMessage().contains("Too many partitions"));
    }

    static boolean fallsOnRows(ClickHouseException ofStaging) {
        return OF_VALUES.contains(ofStaging.code()) || OF_FORMATS.contains(ofStaging.code());
    }
}
