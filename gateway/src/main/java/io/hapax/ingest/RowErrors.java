package io.hapax.ingest;

import io.hapax.api.RefusedException;
import java.util.regex.Pattern;

/**
 * Tells an error in some rows from one that any rows would have met. An error that is not listed here blames no rows:
 * waiting is safe, and setting good records aside is not.
 */
final class RowErrors {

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
        return !ofView && ofCommit.isBadValue();
    }
}
