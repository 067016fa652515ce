package io.hapax.store.table;

import static java.util.stream.Collectors.joining;

import io.hapax.api.Doubt;
import io.hapax.api.GuardException;
import io.hapax.api.RefusedException;
import io.hapax.api.UnavailableException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Request;
import io.hapax.parts.PartFilter;
import io.hapax.parts.TableSnapshot;
import io.hapax.protocol.Outcome;
import io.hapax.protocol.Session;
import io.hapax.protocol.ViewBackend;
import io.hapax.rows.BinaryBuffer;
import io.hapax.rows.Keys;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.store.server.PinnedSettings;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.server.TableInfo;
import io.hapax.store.state.CheckpointTables;
import io.hapax.types.Column;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.Stream;

/** The statements that bring a guarded table's views back in line with it. Thread-safe. */
public record ViewStore(ServerConnection backend, TableStore tableStore, UUID guard, boolean forever)
        implements ViewBackend {
    /**
     * File errors, timeout, memory, disk space, too many parts, a lost Keeper, cancellation and throwIf. ClickHouse keeps only
     * the last message of each code, and most of these can also end an insert between two partitions, with no view named.
     */
    private static final List<Integer> INTERRUPTIONS =
            List.of(74, 75, 76, 159, 241, 243, 252, 319, 394, 395, 999, 1001);

    private static final Duration TIMEOUT = Duration.ofHours(1);

    @Override
    public boolean areAllEmpty() throws IOException {
        Inspection inspection = tableStore.inspection();
        // Other engines may pass rows on to where the gateway cannot see them.
        List<TableInfo> holders = Stream.concat(
                        Stream.of(inspection.table()),
                        inspection.feeds().stream().map(ViewEdge::target))
                .filter(table -> !table.engine().equals("Null"))
                .toList();
        for (TableInfo table : holders) {
            if (!table.engine().matches(".*MergeTree|Memory|.*Log")
                    || (inspection.table().isReplicated() && !table.isReplicated())) {
                return false;
            }
            if (table.isReplicated()) {
                backend.synchronize(table.name());
            }
            if (!backend.http()
                    .text(backend.read("SELECT 1 FROM " + table.name().quoted() + " LIMIT 1"))
                    .isEmpty()) {
                return false;
            }
        }
        return true;
    }

    /** A target's only part is committed after the table's last, but one of several may come before it. */
    @Override
    public List<TableName> mayRunAhead() throws IOException {
        return backend.writePins().containsKey(PinnedSettings.TABLE_FIRST)
                ? List.of()
                : inspect().feeds().stream()
                        .filter(feed -> !takesBlockWhole(feed))
                        .map(feed -> feed.view().name())
                        .toList();
    }

    @Override
    public boolean takesBlockWhole(TableName view) throws IOException {
        return inspect().feeds().stream().anyMatch(feed -> feed.view().name().equals(view) && takesBlockWhole(feed));
    }

    @Override
    public boolean throwsOn(TableName view, Keys keys, PartFilter parts) throws IOException {
        Inspection inspection = inspect();
        try {
            for (ViewEdge feed : inspection.feeds()) {
                if (feed.view().name().equals(view) && feed.above().isEmpty()) {
                    backend.execute(overKeys(inspection, backend.read(select(feed) + " FORMAT Null"), keys, parts));
                }
            }
            return false;
        } catch (ClickHouseException error) {
            return !error.isQueryAborted();
        }
    }

    private static boolean takesBlockWhole(ViewEdge feed) {
        return feed.target().engine().endsWith("MergeTree")
                && feed.target().partitionKey().isEmpty();
    }

    @Override
    public Fill fill(Session session, TableName view, Keys keys, PartFilter parts) {
        Request insert;
        boolean atomic;
        try {
            Inspection inspection = inspect();
            ViewEdge feed = directFeed(inspection, view);
            var queries = new KeyQueries(backend, inspection.table().name(), inspection.schema());
            if (queries.find(keys, parts, false).count() != keys.count()) {
                return new Fill.Unknown(
                        new UnavailableException("The table no longer holds just the rows that " + view + " lacks"),
                        false);
            }
            // A query that still throws must do so before the target gets any row.
            backend.execute(overKeys(inspection, backend.read(select(feed) + " FORMAT Null"), keys, parts));
            insert = overKeys(inspection, insertInto(feed), keys, parts);
            atomic = takesBlockWhole(feed) && !feedsOthers(inspection, feed);
        } catch (ClickHouseException error) {
            return new Fill.Failed(RefusedException.of(error));
        } catch (IOException | RuntimeException failure) {
            return new Fill.Failed(new UnavailableException("Cannot fill the view " + view, failure));
        }
        try {
            run(insert, session);
            return new Fill.Done();
        } catch (IOException | RuntimeException failure) {
            Outcome outcome =
                    TableStore.outcomeOf(view, failure instanceof IOException known ? known : new IOException(failure));
            GuardException error = outcome.failure()
                    .orElseGet(() -> new UnavailableException("ClickHouse lost the gateway's session"));
            boolean refused = outcome instanceof Outcome.Refused;
            return outcome instanceof Outcome.Fenced || (refused && atomic)
                    ? new Fill.Failed(error)
                    : new Fill.Unknown(error, !refused);
        }
    }

    private Request overKeys(Inspection inspection, Request request, Keys keys, PartFilter parts) {
        var queries = new KeyQueries(backend, inspection.table().name(), inspection.schema());
        return queries.with(keys, over(inspection, request, queries.having(parts)))
                .timeout(TIMEOUT);
    }

    /** Makes the statement see only those rows of the table, as a view sees only the inserted ones. */
    private static Request over(Inspection inspection, Request request, String condition) {
        return request.with(
                "additional_table_filters",
                "{" + Sql.literal(inspection.table().name().toString()) + ":" + Sql.literal(condition) + "}");
    }

    @Override
    public Optional<String> resendHazard(TableSnapshot before) throws IOException {
        return new ResendHazards(backend, before).find(inspect());
    }

    @Override
    public boolean failedSince(List<TableName> views, long serverTime) throws IOException {
        String sql = """
                SELECT count() FROM system.errors WHERE last_error_time >= %d
                    AND (code IN %s
                        OR last_error_message LIKE '%%pushing to view%%' AND multiSearchAny(last_error_message, %s))""".formatted(
                        serverTime,
                        INTERRUPTIONS,
                        Sql.literals(views.stream().map(TableName::table).toList()));
        return backend.catalog().number(sql) > 0;
    }

    @Override
    public String recordKeys(Session session, String doubt, Keys keys) throws IOException {
        String sql =
                "INSERT INTO hapax.doubts (guard, doubt, key) SELECT '%s', %s, key FROM input('key String') FORMAT RowBinary"
                        .formatted(guard, Sql.literal(doubt));
        var rows = new BinaryBuffer();
        for (int key = 0; key < keys.count(); key++) {
            rows.putString(keys.bytes(), keys.start(key), keys.end(key));
        }
        backend.execute(ServerConnection.fenced(backend.write(sql), session).body(rows::writeTo));
        return "formatRow('RowBinary', %s) IN (SELECT hapax.doubts.key FROM hapax.doubts WHERE hapax.doubts.guard = '%s' AND hapax.doubts.doubt = %s)"
                .formatted(Sql.identifiers(tableStore.inspection().schema().key()), guard, Sql.literal(doubt));
    }

    @Override
    public void deleteKeys(Session session) throws IOException {
        run(CheckpointTables.dropping(backend, "doubts", guard), session);
    }

    @Override
    public void repair(Session session, Doubt doubt, Doubt.Repair how, Runnable onFirstWrite) throws IOException {
        Inspection inspection = inspect();
        ViewEdge feed = directFeed(inspection, doubt.view());
        String rows = how == Doubt.Repair.FILL ? doubt.where() : "1";
        if (rows == null) {
            throw cannot("The table does not hold the rows in doubt, so they cannot be filled in");
        }
        if (how == Doubt.Repair.REBUILD) {
            requireRebuildable(inspection, feed);
        }
        backend.synchronizeState("doubts");
        try {
            // A query that still throws must do so before the target is touched.
            run(over(inspection, backend.read(select(feed) + " FORMAT Null"), rows), session);
            onFirstWrite.run();
            if (how == Doubt.Repair.REBUILD) {
                run(backend.ddl("TRUNCATE TABLE " + feed.target().name().quoted()), session);
            }
            run(
                    how == Doubt.Repair.REBUILD
                            ? backend.read(insertSql(feed)).with(backend.withoutDeduplication())
                            : over(inspection, insertInto(feed), rows),
                    session);
        } catch (ClickHouseException error) {
            throw TableStore.outcomeOf(doubt.view(), error) instanceof Outcome.Refused refused
                    ? refused.error()
                    : error;
        }
    }

    private void requireRebuildable(Inspection inspection, ViewEdge feed) throws IOException {
        TableName target = feed.target().name();
        if (forever || feed.source().hasTtl()) {
            throw cannot("The table may no longer hold all the rows that " + target + " has counted");
        }
        if (feed.source().isReplicated() && !feed.target().isReplicated()) {
            throw cannot(target + " is not replicated, so other replicas may hold some of what it has counted");
        }
        if (TableInfo.viewsInto(backend.catalog(), target) > 1 || feedsOthers(inspection, feed)) {
            throw cannot("Other views write to or read from " + target);
        }
    }

    private static boolean feedsOthers(Inspection inspection, ViewEdge feed) {
        return inspection.feeds().stream()
                .anyMatch(other -> other.above().contains(feed.view().name()));
    }

    private Inspection inspect() throws IOException {
        Inspection last = tableStore.inspection();
        return Inspection.of(
                backend.catalog(), last.table().name(), last.schema().key());
    }

    private static ViewEdge directFeed(Inspection inspection, TableName view) throws RefusedException {
        return inspection.feeds().stream()
                .filter(feed -> feed.view().name().equals(view) && feed.above().isEmpty())
                .findFirst()
                .orElseThrow(() -> cannot(
                        "View " + view + " does not read " + inspection.table().name() + " directly"));
    }

    /** The pins gather all rows before the first is written. */
    private Request insertInto(ViewEdge feed) throws IOException {
        return backend.read(insertSql(feed)).with(backend.writePins()).with(backend.withoutDeduplication());
    }

    private String insertSql(ViewEdge feed) throws IOException {
        List<String> columns = filledColumns(feed).stream().map(Column::name).toList();
        return "INSERT INTO %s (%s) SELECT %2$s FROM (%s)"
                .formatted(
                        feed.target().name().quoted(),
                        Sql.identifiers(columns),
                        feed.view().select());
    }

    /** Fails wherever the view's query, or the conversion of its result, does. */
    private String select(ViewEdge feed) throws IOException {
        return filledColumns(feed).stream()
                .map(column -> "CAST(ifNull(%s, defaultValueOfTypeName(%s)), %2$s)"
                        .formatted(Sql.identifier(column.name()), Sql.literal(column.type())))
                .collect(joining(", ", "SELECT ", " FROM (" + feed.view().select() + ")"));
    }

    /** A view fills its target's columns by name, and INSERT ... SELECT by position. */
    private List<Column> filledColumns(ViewEdge feed) throws IOException {
        List<String> selected = TableInfo.describe(
                        backend.catalog(), "(" + feed.view().select() + ")")
                .stream()
                .map(described -> described.column().name())
                .toList();
        return feed.target().columns(backend.catalog()).stream()
                .filter(column -> column.insertedByDefault() && selected.contains(column.name()))
                .toList();
    }

    private void run(Request request, Session session) throws IOException {
        backend.execute(ServerConnection.fenced(request, session).timeout(TIMEOUT));
    }

    private static RefusedException cannot(String reason) {
        return RefusedException.badArguments(409, reason + ". Mend the view by hand, then clear the doubt");
    }
}
