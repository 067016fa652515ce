package io.hapax.store;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Request;
import io.hapax.guard.Doubt;
import io.hapax.guard.RefusedException;
import io.hapax.guard.Session;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.types.Column;
import java.io.IOException;
import java.time.Duration;
import java.util.List;

/** The statements that bring a view in doubt back in line with its table. They run fenced, with commits paused. */
record ViewRepairs(Backend backend, Inspection inspection, boolean forever, Session session) {

    void repair(Doubt doubt, Doubt.Repair how) throws IOException {
        TableName table = inspection.table().name();
        Feed feed = inspection.feeds().stream()
                .filter(any -> any.view().name().equals(doubt.view())
                        && any.source().name().equals(table))
                .findFirst()
                .orElseThrow(() -> cannot("View " + doubt.view() + " does not read " + table + " directly"));
        try {
            switch (how) {
                case FILL -> fill(feed, doubt);
                case REBUILD -> rebuild(feed);
            }
        } catch (ClickHouseException error) {
            throw RefusedException.of(error);
        }
    }

    private void fill(Feed feed, Doubt doubt) throws IOException {
        if (doubt.blocks().isEmpty()) {
            throw cannot("The table does not hold the rows in doubt, so they cannot be filled in");
        }
        run(backend.read(insertInto(feed))
                .with(backend.writePins())
                .with("insert_deduplication_token", "hapax-repair-" + doubt.id())
                .with(
                        "additional_table_filters",
                        "{" + Sql.literal(feed.source().name().toString()) + ":"
                                + Sql.literal(String.valueOf(doubt.where())) + "}"));
    }

    private void rebuild(Feed feed) throws IOException {
        TableName target = feed.target().name();
        if (forever || feed.source().hasTtl()) {
            throw cannot("The table may no longer hold all the rows that " + target + " has counted");
        }
        if (feed.source().isReplicated() && !feed.target().isReplicated()) {
            throw cannot(target + " is not replicated, so other replicas may hold some of what it has counted");
        }
        long writers = TableInfo.viewsInto(backend.catalog(), target);
        if (writers > 1 || inspection.feeds().stream().anyMatch(other -> isFedBy(other, feed))) {
            throw cannot("Other views write to or read from " + target);
        }
        String insert = insertInto(feed);
        // A query that still throws must do so before the target is emptied.
        run(backend.read("SELECT * FROM (" + feed.view().select() + ") FORMAT Null"));
        run(backend.ddl("TRUNCATE TABLE " + target.quoted()));
        run(backend.read(insert).with(backend.withoutDeduplication()));
    }

    private static boolean isFedBy(Feed other, Feed feed) {
        return other.source().equals(feed.target()) || other.source().equals(feed.view());
    }

    /** A view fills its target's columns by name, and INSERT ... SELECT by position. */
    private String insertInto(Feed feed) throws IOException {
        String query = "(" + feed.view().select() + ")";
        List<String> stored = feed.target().columns(backend.catalog()).stream()
                .filter(Column::insertedByDefault)
                .map(Column::name)
                .toList();
        String columns = Sql.identifiers(TableInfo.describe(backend.catalog(), query).stream()
                .map(described -> described.column().name())
                .filter(stored::contains)
                .toList());
        return "INSERT INTO %s (%s) SELECT %s FROM %s"
                .formatted(feed.target().name().quoted(), columns, columns, query);
    }

    private void run(Request request) throws IOException {
        backend.execute(Backend.fenced(request, session).timeout(Duration.ofHours(1)));
    }

    private static RefusedException cannot(String reason) {
        return new RefusedException(
                RefusedException.BAD_ARGUMENTS, 409, reason + ". Mend the view by hand, then clear the doubt");
    }
}
