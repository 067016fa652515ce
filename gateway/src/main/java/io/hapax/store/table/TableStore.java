package io.hapax.store.table;

import static java.util.Objects.requireNonNull;

import io.hapax.api.GuardOptions;
import io.hapax.api.RefusedException;
import io.hapax.api.StoppedException;
import io.hapax.api.UnavailableException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Request;
import io.hapax.clickhouse.UnsentException;
import io.hapax.parts.Definition;
import io.hapax.parts.InactiveParts;
import io.hapax.parts.Mutation;
import io.hapax.parts.Mutation.Effect;
import io.hapax.parts.Part;
import io.hapax.parts.PartFilter;
import io.hapax.parts.PartList;
import io.hapax.parts.ServerClock;
import io.hapax.parts.TableSnapshot;
import io.hapax.protocol.Commit;
import io.hapax.protocol.Outcome;
import io.hapax.protocol.Session;
import io.hapax.protocol.TableBackend;
import io.hapax.rows.Batch;
import io.hapax.rows.Keys;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.store.server.KeeperNodes;
import io.hapax.store.server.Replication;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.server.TableInfo;
import io.hapax.types.TableSchema;
import io.micrometer.core.instrument.Timer;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** The SQL behind a table's snapshots, commits and key queries. Thread-safe. */
public class TableStore implements TableBackend {
    private static final int MAX_INSPECTIONS = 4;
    private static final int MAX_SYNCS = 4;

    private final ServerConnection server;
    private final TableName table;

    private final GuardOptions options;
    private final CommitSender commits;
    private final PartHistory history;
    private volatile @Nullable Inspected inspected;

    /** As of the last snapshot. */
    private volatile List<Mutation> mutations = List.of();

    /** @param patches by partition id, which has a hash of the patch's columns in it */
    private record Inspected(
            Inspection inspection,
            String sql,
            Set<String> digests,
            Definition definition,
            MutationEffects effects,
            Map<String, Effect> patches) {
        boolean replicated() {
            return inspection.table().isReplicated();
        }
    }

    public TableStore(
            ServerConnection server, TableName table, GuardOptions options, Duration commitTimeout, Timer commitTimer) {
        this.server = server;
        this.table = table;
        this.options = options;
        this.history = new PartHistory(server, table);
        this.commits = new CommitSender(server, this.table, commitTimeout, commitTimer);
    }

    @Override
    public TableSnapshot snapshot(Session session) throws IOException {
        for (int attempt = 0; attempt < MAX_INSPECTIONS; attempt++) {
            Inspected known = inspected;
            if (known != null) {
                Request request =
                        ServerConnection.fenced(server.read(known.sql), session).with("max_threads", "1");
                var unfetched = new TreeSet<String>();
                SnapshotQuery seen = known.replicated() ? askInSync(request, known, unfetched) : ask(request, known);
                if (seen.digests().equals(known.digests)) {
                    String replica = known.replicated()
                            ? server.replicaSet().monitor.nameAt(server.http().url())
                            : "";
                    return new TableSnapshot(
                            known.definition,
                            new PartList(seen.parts(), known.replicated(), partitionDrops(known)),
                            seen.mutations(),
                            patchesAmong(seen.parts(), known),
                            new ServerClock(seen.clock().time(), seen.clock().uptime(), replica),
                            unfetched.stream().findFirst());
                }
            }
            mutations = List.of();
            inspected = inspectAnew();
        }
        throw new UnavailableException("The definition of " + table + " keeps changing");
    }

    private Inspected inspectAnew() throws IOException {
        Inspection inspection = Inspection.of(server.catalog(), table, options.key());
        if (inspection.table().isReplicated() && !server.replicaSet().isReplicated()) {
            server.replicaSet().requireUnreplicated(server);
            throw new StoppedException(
                    "Table " + table + " has become a replicated table; release it and guard it again");
        }
        var names = new ArrayList<>(inspection.names());
        var digests = new HashSet<>(inspection.digests());
        var attention = new ArrayList<String>();
        for (TableInfo related : inspectRelated(inspection, attention)) {
            names.add(related.name());
            digests.add(related.digest());
        }
        Definition local = inspection.definition(attention);
        Definition definition =
                local.with(inspection.table().isReplicated() ? identityInKeeper() : local.uuid(), schemaOf(inspection));
        return new Inspected(
                inspection,
                SnapshotQuery.sql(table, names, definition.expires()),
                digests,
                definition,
                MutationEffects.of(inspection.schema()),
                new ConcurrentHashMap<>());
    }

    /** Adds warnings for the table's status, and returns other tables whose change calls for a new inspection. */
    protected List<TableInfo> inspectRelated(Inspection inspection, List<String> attention) throws IOException {
        Eligibility.objection(inspection.table())
                .filter(any -> !options.observes())
                .ifPresent(objection -> attention.add("The guard defeats the table: " + objection));
        return List.of();
    }

    /** The schema under which rows are scanned. */
    protected TableSchema schemaOf(Inspection inspection) {
        return inspection.schema();
    }

    /** As of the last snapshot. */
    final Inspection inspection() {
        return known().inspection;
    }

    private Inspected known() {
        return requireNonNull(inspected, "No snapshot has been taken");
    }

    private SnapshotQuery ask(Request request, Inspected known) throws IOException {
        SnapshotQuery seen = SnapshotQuery.ask(() -> askOnce(request, known), mutations);
        mutations = seen.mutations();
        return seen;
    }

    private SnapshotQuery askOnce(Request request, Inspected known) throws IOException {
        String answer = server.http().text(request.withSql(history.prefetch(known.definition.expires()) + known.sql));
        SnapshotQuery seen = SnapshotQuery.parse(answer, known.effects);
        history.tookSnapshot(seen, answer);
        return seen;
    }

    /**
     * A replica that finds a part broken sets it aside until it has fetched it again. Were that to happen after the sync, the
     * part's keys would count as removed. So a snapshot counts only if no part has gone since before it.
     *
     * @param unfetched gets the replicas that are down and have parts which this one lacks
     */
    private SnapshotQuery askInSync(Request request, Inspected known, Set<String> unfetched) throws IOException {
        // A Keeper node that lags could hide a DELETE on another replica.
        server.syncKeeper();
        SnapshotQuery before = ask(request, known);
        for (int attempt = 0; attempt < MAX_SYNCS; attempt++) {
            unfetched.addAll(new Replication(server, table).awaitLive());
            SnapshotQuery after = ask(request, known);
            if (after.covers(before)) {
                return after;
            }
            before = after;
        }
        throw new UnavailableException("Parts of " + table + " keep vanishing");
    }

    /** Only a view can keep rows that came and went between two snapshots, so other tables are spared the query. */
    private long partitionDrops(Inspected known) throws IOException {
        if (!known.replicated() || known.definition.views().isEmpty()) {
            return 0;
        }
        String sql = "SELECT toString(sum(version)) %s AND name = 'alter_partition_version'";
        return Long.parseLong(server.strings(sql.formatted(fromKeeper("")), KeeperNodes.TIMEOUT)
                .get(0));
    }

    /** Selects the children of one of the table's nodes. */
    private String fromKeeper(String node) {
        return "FROM system.zookeeper WHERE path = (SELECT any(zookeeper_path) || %s FROM system.replicas WHERE %s)"
                .formatted(Sql.literal(node), ServerConnection.about(table));
    }

    /** Each replica may have a UUID of its own for the table, which would look like another table after every move. */
    private String identityInKeeper() throws IOException {
        String path = server.replicaSet()
                .inspect(server, table)
                .tablePath()
                .orElseThrow(() -> new UnavailableException("Table " + table + " has just been replaced"));
        return new KeeperNodes(server, path).identity();
    }

    /** Without a grant on {@code system.parts_columns}, every lightweight UPDATE counts as one of the key. */
    private Map<String, Effect> patchesAmong(List<Part> parts, Inspected known) throws IOException {
        for (Part patch : parts) {
            if (patch.isPatch() && !known.patches.containsKey(patch.partition())) {
                String sql = "SELECT DISTINCT column FROM system.parts_columns WHERE %s AND partition_id = %s"
                        .formatted(ServerConnection.about(table), Sql.literal(patch.partition()));
                try {
                    List<String> columns = server.catalog().strings(sql);
                    known.patches.put(
                            patch.partition(),
                            columns.isEmpty() ? Effect.CHANGES_KEYS : known.effects.ofColumns(columns));
                } catch (ClickHouseException denied) {
                    known.patches.put(patch.partition(), Effect.CHANGES_KEYS);
                }
            }
        }
        return Map.copyOf(known.patches);
    }

    @Override
    public InactiveParts inactiveSince(long time, boolean withHashes) throws IOException {
        return history.since(time, withHashes, known().definition.expires());
    }

    @Override
    public Map<String, Long> blockCounters() throws IOException {
        String sql = "SELECT name, toString(cversion) " + fromKeeper("/block_numbers");
        return server.rows(sql, KeeperNodes.TIMEOUT).stream()
                .collect(Collectors.toMap(row -> row.getString(0), row -> Long.valueOf(row.getString(1))));
    }

    @Override
    public Outcome insert(Session session, Commit commit) {
        return commits.send(session, commit);
    }

    static Outcome outcomeOf(TableName table, IOException failure) {
        if (failure instanceof UnsentException) {
            return new Outcome.Fenced();
        }
        if (failure instanceof ClickHouseException error && !error.leavesOutcomeUnknown()) {
            return error.is(ErrorCode.SESSION_NOT_FOUND, ErrorCode.SESSION_IS_LOCKED)
                    ? new Outcome.Fenced()
                    : new Outcome.Refused(RefusedException.of(error));
        }
        return new Outcome.InDoubt(new UnavailableException("An insert into " + table + " went unanswered", failure));
    }

    @Override
    public void read(TableSnapshot snapshot, PartFilter parts, KeySink sink) throws IOException {
        var unused = catchUp(server);
        new KeyQueries(server, table, snapshot.definition().schema()).read(snapshot.parts(), parts, sink);
    }

    /** A replica can take long to give up on fetching a part from a dead one, so the other live replicas are asked too. */
    @Override
    public Keys find(TableSchema schema, Keys keys, PartFilter parts, boolean afterMutations) throws IOException {
        boolean complete = catchUp(server);
        Keys found = new KeyQueries(server, table, schema).find(keys, parts, afterMutations);
        for (URI url : complete ? List.<URI>of() : server.replicaSet().monitor.live()) {
            if (found.count() < keys.count() && !url.equals(server.http().url())) {
                var unused = catchUp(server.at(url));
                found = Keys.concat(List.of(
                        found, new KeyQueries(server.at(url), table, schema).find(keys, parts, afterMutations)));
            }
        }
        return found;
    }

    /** Has a replica fetch the parts that it lacks, broken ones too. Returns false if some are on a dead replica. */
    private boolean catchUp(ServerConnection replica) throws IOException {
        return !known().replicated()
                || new Replication(replica, table).awaitLive().isEmpty();
    }

    @Override
    public Keys expired(TableSchema schema, Batch batch, BitSet rows) throws IOException {
        Inspection inspection = inspection();
        String due = TtlRules.dueCondition(inspection.table().engineClause()).orElse("0");
        return new KeyQueries(server, table, inspection.schema()).keysWhere(due, batch, rows);
    }
}
