package io.hapax.store.table;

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
import io.hapax.store.server.Replication;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.server.TableInfo;
import io.hapax.store.state.CheckpointTables;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;

/** The SQL that checks, fills and rebuilds a guarded table's materialized views. Thread-safe. */
public record ViewStore(ServerConnection server, TableStore tableStore, UUID guard, boolean forever)
        implements ViewBackend {
    /**
     * File errors, timeout, memory, disk space, too many parts, a lost Keeper, cancellation and throwIf. ClickHouse keeps only
     * the last message of each code, and most of these can also end an insert between two partitions, with no view named.
     */
    private static final List<Integer> INTERRUPTIONS =
            List.of(74, 75, 76, 159, 241, 243, 252, 319, 394, 395, 999, 1001);

    static final Duration TIMEOUT = Duration.ofHours(1);

    @Override
    public boolean areAllEmpty() throws IOException {
        Inspection inspection = tableStore.inspection();
        for (TableInfo table : inspection.holders()) {
            // Other engines may pass rows on to where the gateway cannot see them.
            if (!table.engine().matches(".*MergeTree|Memory|.*Log")
                    || (inspection.table().isReplicated() && !table.isReplicated())) {
                return false;
            }
            if (table.isReplicated()
                    && !new Replication(server, table.name()).awaitLive().isEmpty()) {
                return false;
            }
            if (!server.http()
                    .text(server.read("SELECT 1 FROM " + table.name().quoted() + " LIMIT 1"))
                    .isEmpty()) {
                return false;
            }
        }
        return true;
    }

    /** A target's only part is committed after the table's last, but one of several may come before it. */
    @Override
    public List<TableName> mayRunAhead() throws IOException {
        return server.writePins().containsKey(PinnedSettings.TABLE_FIRST)
                ? List.of()
                : inspect().edges().stream()
                        .filter(edge -> !takesBlockWhole(edge))
                        .map(edge -> edge.view().name())
                        .toList();
    }

    @Override
    public boolean takesBlockWhole(TableName view) throws IOException {
        return inspect().edges().stream().anyMatch(edge -> edge.view().name().equals(view) && takesBlockWhole(edge));
    }

    @Override
    public boolean throwsOn(TableName view, Keys keys, PartFilter parts) throws IOException {
        try {
            var backfill = ViewBackfill.of(server, inspect(), view);
            server.execute(backfill.overKeys(backfill.dryRun(), keys, parts));
            return false;
        } catch (RefusedException notDirect) {
            return false;
        } catch (ClickHouseException error) {
            return !error.isQueryAborted();
        }
    }

    private static boolean takesBlockWhole(ViewEdge edge) {
        return edge.target().engine().endsWith("MergeTree")
                && edge.target().partitionKey().isEmpty();
    }

    @Override
    public Fill fill(Session session, TableName view, Keys keys, PartFilter parts) {
        Request insert;
        boolean atomic;
        try {
            var backfill = ViewBackfill.of(server, inspect(), view);
            if (backfill.queries().find(keys, parts, false).count() != keys.count()) {
                return new Fill.Unknown(
                        new UnavailableException("The table no longer holds just the rows that " + view + " lacks"),
                        false);
            }
            server.execute(backfill.overKeys(backfill.dryRun(), keys, parts));
            insert = backfill.overKeys(backfill.insert(server.writePins()), keys, parts);
            atomic = takesBlockWhole(backfill.edge()) && !backfill.feedsOthers();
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

    @Override
    public Optional<String> resendHazard(TableSnapshot before) throws IOException {
        return new ResendHazards(server, before).find(inspect());
    }

    @Override
    public long commitsUntilTokenLoss(TableSnapshot before) throws IOException {
        return new ResendHazards(server, before).commitsLeft(tableStore.inspection());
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
        return server.catalog().number(sql) > 0;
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
        server.execute(ServerConnection.fenced(server.write(sql), session).body(rows::writeTo));
        return "formatRow('RowBinary', %s) IN (SELECT hapax.doubts.key FROM hapax.doubts WHERE hapax.doubts.guard = '%s' AND hapax.doubts.doubt = %s)"
                .formatted(Sql.identifiers(tableStore.inspection().schema().key()), guard, Sql.literal(doubt));
    }

    @Override
    public void deleteKeys(Session session) throws IOException {
        run(CheckpointTables.dropping(server, "doubts", guard), session);
    }

    @Override
    public void repair(Session session, Doubt doubt, Doubt.Repair how, Runnable onFirstWrite) throws IOException {
        var backfill = ViewBackfill.of(server, inspect(), doubt.view());
        boolean rebuilding = how == Doubt.Repair.REBUILD;
        String rows = rebuilding ? "1" : doubt.where();
        if (rows == null) {
            throw cannot("The table does not hold the rows in doubt, so they cannot be filled in");
        }
        if (rebuilding) {
            requireRebuildable(backfill.edge(), backfill.feedsOthers());
        }
        server.synchronizeState("doubts");
        if (backfill.edge().source().isReplicated()) {
            // The view would miss the rows that only a dead replica has.
            server.synchronize(backfill.edge().source().name());
        }
        try {
            run(backfill.over(backfill.dryRun(), rows), session);
            onFirstWrite.run();
            if (rebuilding) {
                run(
                        server.ddl("TRUNCATE TABLE "
                                + backfill.edge().target().name().quoted()),
                        session);
            }
            run(
                    rebuilding ? backfill.insert(Map.of()) : backfill.over(backfill.insert(server.writePins()), rows),
                    session);
        } catch (ClickHouseException error) {
            throw TableStore.outcomeOf(doubt.view(), error) instanceof Outcome.Refused refused
                    ? refused.error()
                    : error;
        }
    }

    private void requireRebuildable(ViewEdge edge, boolean feedsOthers) throws IOException {
        TableName target = edge.target().name();
        if (forever || TtlRules.deletesRows(edge.source())) {
            throw cannot("The table may no longer hold all the rows that " + target + " has counted");
        }
        if (edge.source().isReplicated() && !edge.target().isReplicated()) {
            throw cannot(target + " is not replicated, so other replicas may hold some of what it has counted");
        }
        if (TableInfo.viewsInto(server.catalog(), target) > 1 || feedsOthers) {
            throw cannot("Other views write to or read from " + target);
        }
    }

    private Inspection inspect() throws IOException {
        Inspection last = tableStore.inspection();
        return Inspection.of(
                server.catalog(), last.table().name(), last.schema().key());
    }

    private void run(Request request, Session session) throws IOException {
        server.execute(ServerConnection.fenced(request, session).timeout(TIMEOUT));
    }

    static RefusedException cannot(String reason) {
        return RefusedException.badArguments(409, reason + ". Fix the view by hand, then clear the doubt");
    }
}
