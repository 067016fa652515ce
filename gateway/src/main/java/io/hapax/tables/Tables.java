package io.hapax.tables;

import io.hapax.api.DedupTable;
import io.hapax.api.GuardOptions;
import io.hapax.api.InsertFailures;
import io.hapax.api.StoppedException;
import io.hapax.api.UnavailableException;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.TtlCache;
import io.hapax.cluster.Lease;
import io.hapax.cluster.Peers;
import io.hapax.cluster.Peers.Change;
import io.hapax.concurrent.Scheduler;
import io.hapax.concurrent.ThreadScheduler;
import io.hapax.sql.TableName;
import io.hapax.store.server.Catalog;
import io.hapax.store.server.ReplicaSet;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.server.TableInfo;
import io.hapax.store.state.GuardSpec;
import io.hapax.store.state.HistoryTable;
import io.hapax.store.state.SourceRows;
import io.hapax.store.table.TtlRules;
import io.hapax.store.table.Volatility;
import io.hapax.types.Column;
import io.micrometer.core.instrument.MeterRegistry;
import io.vertx.core.Vertx;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;

/**
 * The front ends' entry to the guarded tables. Until the list of guards has been read, every lookup fails, since any table
 * might be on it. Thread-safe; methods that throw only {@link UnavailableException} never block.
 */
public final class Tables implements AutoCloseable {
    /** For this long after a poll, a table that was not on the list counts as unguarded. */
    private static final Duration LIST_LIFETIME = Duration.ofSeconds(3);

    /**
     * Settings for all guards.
     *
     * @param replicas the {@code --clickhouse} addresses
     * @param directory for the dictionaries' files
     * @param commitTimeout how long ClickHouse may be silent before a commit's outcome counts as unknown
     */
    public record Options(List<URI> replicas, Path directory, Duration commitTimeout) {}

    /**
     * Where a guarded table's rows lie.
     *
     * @param home the {@code --clickhouse} server
     * @param local the table itself, or the one that a Distributed table has on each shard
     */
    public record Location(ServerConnection home, TableName local, List<ReplicaSet> shards) {}

    private final Scheduler scheduler = new ThreadScheduler();
    private final TtlCache<ReplicaSet, Volatility> volatility = new TtlCache<>(Duration.ofSeconds(10));
    private final RunningTables running;
    private final PrimaryKeyTables primaryKeyTables = new PrimaryKeyTables(this, scheduler);
    private final List<URI> replicas;
    private final ReplicaSet home;
    private final Peers peers;
    private final TableRegistry registry;
    private final HomePoller poller;
    private final TrafficRecorder traffic;

    /** @param http is pointed at another replica when its current one fails */
    public Tables(Vertx vertx, ClickHouse http, Catalog catalog, MeterRegistry meters, Options options) {
        this.replicas = options.replicas;
        this.home = new ReplicaSet(http, catalog, options.replicas, scheduler);
        this.traffic = new TrafficRecorder(
                new HistoryTable(home.shared), () -> problem().isEmpty(), this::isRunning, scheduler);
        this.running = new RunningTables(traffic::track);
        this.peers = new Peers(vertx, scheduler, this::isUpToDate);
        var factory = new TableFactory(home, peers, meters, options, scheduler);
        this.registry = new TableRegistry(home, running, peers, factory, scheduler);
        this.poller = new HomePoller(home, running, registry, peers, primaryKeyTables, scheduler);
        peers.on(Change.TABLES, this::tablesChanged);
        peers.on(Change.GUARDS, registry::load);
        peers.on(Change.MISPLACED_KEYS, () -> running.all().forEach(GuardedTable::invalidateScans));
    }

    /**
     * Joins the other gateways and loads the guards. If ClickHouse does not answer, it keeps trying in the background.
     *
     * @throws StoppedException if ClickHouse answers but is unsupported
     */
    public void start(Peers.Address address) throws StoppedException {
        poller.start(address);
        traffic.start();
    }

    private boolean isRunning(GuardedTable table) {
        return running.find(table.name()).filter(table::equals).isPresent();
    }

    private boolean isUpToDate() {
        return poller.hasLoaded() && home.isWithinReach();
    }

    /** The addresses of the replicas that {@code --clickhouse} lists. */
    public List<URI> replicas() {
        return replicas;
    }

    public Peers peers() {
        return peers;
    }

    /** Rereads the table's guard, shards or existence if they may be stale. Usually this needs no query. */
    public void confirm(TableName name) throws IOException {
        Optional<GuardedTable> table = entry(name);
        if (table.isPresent()) {
            primaryKeyTables.confirm(name);
            registry.updateTopology(table.get());
        } else {
            // Any new guard matters, since this table may store its rows or pass rows on to it.
            confirmList();
        }
    }

    /** Loads guards that this gateway may have missed. While polls succeed, this needs no query. */
    public void confirmList() throws IOException {
        ServerConnection server = connected();
        if (!poller.hasPolledWithin(LIST_LIFETIME)
                && GuardSpec.readAll(server).stream()
                        .anyMatch(spec ->
                                !spec.released() && running.find(spec.table()).isEmpty())) {
            registry.load();
        }
    }

    public Route route(TableName table) throws UnavailableException {
        return loaded().route(table);
    }

    /** The guarded tables, and the tables that store their rows. */
    public Set<TableName> names() throws UnavailableException {
        return loaded().names();
    }

    /** The {@link #names} without those whose guard only observes. */
    public Set<TableName> enforced() throws UnavailableException {
        return loaded().enforced();
    }

    /** The columns whose default differs from one evaluation to the next, as {@code now()} does. */
    public Set<String> varyingColumns(List<Column> columns) throws IOException {
        Catalog catalog = connected().catalog();
        return volatility.get(home, () -> Volatility.read(catalog)).varyingColumns(columns);
    }

    /** The guarded table whose rows are stored in this one. Nobody else may write to such a table. */
    public Optional<TableName> storedIn(TableName storage) throws UnavailableException {
        return loaded().writerOf(storage).filter(writer -> !writer.equals(storage));
    }

    public Optional<DedupTable> find(TableName table) throws UnavailableException {
        return entry(table).map(GuardedTable::guard);
    }

    /** One for the table, or one for each shard; none if it is not guarded. */
    public List<Lease> leasesOf(TableName table) throws UnavailableException {
        return entry(table).map(GuardedTable::leases).orElse(List.of());
    }

    /** The local table of a Distributed one. */
    public Optional<TableName> shardTableOf(TableName table) throws UnavailableException {
        return firstShard(table).map(GuardedTable.Shard::table);
    }

    private Optional<GuardedTable.Shard> firstShard(TableName table) throws UnavailableException {
        return entry(table).flatMap(guarded -> guarded.shards().stream().findFirst());
    }

    Optional<GuardedTable> entry(TableName table) throws UnavailableException {
        return loaded().find(table);
    }

    public Location locate(TableName table) throws UnavailableException {
        List<GuardedTable.Shard> shards = entry(table).map(GuardedTable::shards).orElse(List.of());
        return shards.isEmpty()
                ? new Location(home.shared, table, List.of(home))
                : new Location(
                        home.shared,
                        shards.get(0).table(),
                        shards.stream().map(GuardedTable.Shard::servers).toList());
    }

    public Diagnostics diagnostics() throws UnavailableException {
        return new Diagnostics(connected());
    }

    /** Throws what {@link #guard} would for an unsupported table or change, and changes nothing. */
    public void check(TableName table, GuardOptions wanted) throws IOException {
        if (registry.check(table, wanted)) {
            diagnostics().inspect(table, wanted.key());
        }
    }

    public SourceRows sourceRows() {
        return new SourceRows(home.shared);
    }

    public PrimaryKeyTables primaryKeyTables() {
        return primaryKeyTables;
    }

    public boolean hasTtl(TableName table) throws IOException {
        return TableInfo.read(catalogOf(table), shardTableOf(table).orElse(table))
                .filter(TtlRules::deletesRows)
                .isPresent();
    }

    /** The table that one of the table's materialized views fills, or the view itself if it no longer exists. */
    public TableName targetOf(TableName table, TableName view) throws IOException {
        return TableInfo.read(catalogOf(table), view).map(TableInfo::target).orElse(view);
    }

    private Catalog catalogOf(TableName table) throws UnavailableException {
        return firstShard(table)
                .map(GuardedTable.Shard::servers)
                .orElse(home)
                .shared
                .catalog();
    }

    public List<DedupTable> all() throws UnavailableException {
        return loaded().all().stream()
                .map(GuardedTable::guard)
                .sorted(Comparator.comparing(guard -> guard.table().toString()))
                .toList();
    }

    /** Where this gateway records how the table's inserts end. The status of the table's first writer carries it. */
    public Optional<InsertFailures> failuresOf(TableName name) {
        return running.find(name).map(table -> table.writers().get(0).failures());
    }

    /** Why the last poll of ClickHouse failed. */
    public Optional<String> problem() {
        return poller.problem();
    }

    /** Call this after a statement that may have changed tables, and before replying to it. */
    public void tablesChanged() {
        primaryKeyTables.tablesChanged();
        running.all().forEach(GuardedTable::invalidate);
    }

    /**
     * Guards the table, or changes its guard, in all gateways. Known keys are kept unless the key or the buckets change.
     *
     * @throws StoppedException if the table is unsupported, or the change would lose keys that are remembered forever
     */
    public void guard(TableName table, GuardOptions wanted) throws IOException {
        loaded();
        primaryKeyTables.forgetIfGone(table);
        registry.guard(table, wanted);
        if (!registry.announce()) {
            // An unreachable gateway relays inserts unguarded for as long as it trusts its last poll.
            scheduler.sleep(LIST_LIFETIME.minus(running.timeSinceNewGuard()));
        }
    }

    /** Starts a primary-key table's guard, or restarts it with a new definition. */
    void define(TableName table, GuardOptions wanted) throws IOException {
        registry.define(table, wanted);
        registry.announce();
    }

    /** Ends the guard and deletes its keys. Returns false if the table was not guarded. */
    public boolean release(TableName table) throws IOException {
        return release(table, any -> true);
    }

    boolean release(TableName table, Predicate<GuardSpec> condition) throws IOException {
        loaded();
        boolean released = registry.release(table, condition);
        if (released) {
            registry.announce();
        }
        return released;
    }

    /** The gateway's own connection to the {@code --clickhouse} server. */
    public ServerConnection connected() throws UnavailableException {
        loaded();
        return home.shared;
    }

    private RunningTables loaded() throws UnavailableException {
        if (!poller.hasLoaded()) {
            throw new UnavailableException("The gateway has not yet learnt which tables are guarded: "
                    + problem().orElse("it is starting"));
        }
        return running;
    }

    /** Every guard saves a checkpoint and gives up its table. */
    @Override
    public void close() {
        poller.close();
        traffic.close();
        registry.close();
        peers.close();
        home.close();
    }
}
