package io.hapax.protocol;

import io.hapax.api.Doubt;
import io.hapax.api.GuardException;
import io.hapax.parts.PartFilter;
import io.hapax.parts.TableSnapshot;
import io.hapax.rows.Keys;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.util.List;
import java.util.Optional;

/** The materialized views of a guarded table. Thread-safe. */
public interface ViewBackend {
    /** Whether neither the table nor any view's target has a row. */
    boolean areAllEmpty() throws IOException;

    /** The views that can keep rows which the table then fails to commit. Since 26.6 ClickHouse can be told to prevent that. */
    List<TableName> mayRunAhead() throws IOException;

    /** Whether the view's target takes a block whole or not at all. */
    boolean takesBlockWhole(TableName view) throws IOException;

    /** Whether the view reads the table directly, and its query throws on the rows with these keys. */
    boolean throwsOn(TableName view, Keys keys, PartFilter parts) throws IOException;

    /** Runs the query of a view that reads the table directly over the rows with these keys. Never throws. */
    Fill fill(Session session, TableName view, Keys keys, PartFilter parts);

    /** Why a commit made after that snapshot could double rows if it were sent again; empty if it cannot. */
    Optional<String> resendHazard(TableSnapshot before) throws IOException;

    /** How many more commits the table and its views' targets take before one could forget a token newer than that snapshot. */
    long commitsUntilTokenLoss(TableSnapshot before) throws IOException;

    /** Whether the server remembers a failure, at or after that second, that can leave one of these views behind. */
    boolean failedSince(List<TableName> views, long serverTime) throws IOException;

    /** Adds keys to those of a doubt. Returns the SQL condition that selects the rows of all its keys. */
    String recordKeys(Session session, String doubt, Keys keys) throws IOException;

    /** Deletes the keys of all doubts. */
    void deleteKeys(Session session) throws IOException;

    /**
     * Fills or rebuilds a view that is in doubt.
     *
     * @param onFirstWrite is run before the view is touched
     * @throws RefusedException if that cannot be done, and nothing is still running
     */
    void repair(Session session, Doubt doubt, Doubt.Repair how, Runnable onFirstWrite) throws IOException;

    /** How a fill ended. */
    sealed interface Fill {
        record Done() implements Fill {}

        /** The view got no row, so it may be tried again. */
        record Failed(GuardException error) implements Fill {}

        /**
         * The view may have got some rows, or the table no longer has them all. It must not be tried again.
         *
         * @param running whether the statement may still be running, or its session is lost
         */
        record Unknown(GuardException error, boolean running) implements Fill {}
    }
}
