package io.hapax.tables;

import io.hapax.api.DedupTable;
import io.hapax.api.GuardOptions;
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
import io.hapax.store.state.SourceRows;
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
 * The guarded tables, as requests see them. Until their list has
 * been read, no insert is let through, since any table might be on it. Thread-safe.
 */
public final class Tables implements AutoCloseable {

    /** For this long after a poll, a table that was not on the list is taken to be unguarded. */
    private static final Duration INFORMED = Duration.ofSeconds(3);

    /**
     * How guards run.
     *
     * @param replicas of the gateway's own ClickHouse; one for a single server
     * @param directory for the dictionaries' files
     * @param commitTimeout how long ClickHouse may be silent before a commit is in doubt
     */
    public record Options(List<URI> replicas, Path directory, Duration commitTimeout) {}

    private final Scheduler scheduler = new ThreadScheduler();
    private final TtlCache<ReplicaSet, Volatility> volatility = new TtlCache<>(Duration.ofSeconds(10));
    private final ReplicaSet home;
    private final Peers peers;
    private final RunningTables roster = new RunningTables(scheduler);
    private final TableRegistry registrar;
    private final Poller poller;
    private final PrimaryKeyTables primaryKeyTables = new PrimaryKeyTables(this, scheduler);

    /** @param http is moved to another replica when its own fails */
    public Tables(Vertx vertx, ClickHouse http, Catalog catalog, MeterRegistry meters, Options options) {
        this.home = new ReplicaSet(http, catalog, options.replicas, scheduler);
        this.peers = new Peers(vertx, scheduler, this::isInformed);
        this.registrar =
                new TableRegistry(home, roster, peers, new TableFactory(home, peers, meters, options, scheduler));
        this.poller = new Poller(home, roster, registrar, peers, primaryKeyTables, scheduler);
        peers.on(Change.TABLES, this::tablesChanged);
        peers.on(Change.GUARDS, registrar::load);
        peers.on(Change.MISPLACED_KEYS, () -> roster.entries().forEach(GuardedTable::surveysChanged));
    }

    /**
     * Joins the other gateways and loads the guards, or keeps trying if ClickHouse does not answer.
     *
     * @throws StoppedException if it answers and is unfit
     */
    public void start(Peers.Address address) throws StoppedException {
        poller.start(address);
    }

    private boolean isInformed() {
        return poller.hasLoaded() && home.isWithinReach();
    }

    public Peers peers() {
        return peers;
    }

    /** Brings what is known of the table up to date, if there is reason to doubt it. Otherwise it costs nothing. */
    public void confirm(TableName table) throws IOException {
        Optional<GuardedTable> entry = entry(table);
        if (entry.isPresent()) {
            primaryKeyTables.confirm(table);
            registrar.followShards(entry.get());
        } else {
            // Any new guard may be one that the table holds the rows of, or passes its rows on to.
            confirmList();
        }
    }

    /** Loads the guards that this gateway may not have heard of. It costs nothing while polls succeed. */
    public void confirmList() throws IOException {
        ServerConnection server = connected();
        if (!poller.hasPolledWithin(INFORMED)
                && GuardSpec.readAll(server).stream()
                        .anyMatch(spec ->
                                !spec.released() && roster.find(spec.table()).isEmpty())) {
            registrar.load();
        }
    }

    /** Never blocks. */
    public Route route(TableName table) throws UnavailableException {
        connected();
        return roster.route(table);
    }

    /** The guarded tables, and those that hold their rows. Never blocks. */
    public Set<TableName> names() throws UnavailableException {
        connected();
        return roster.names();
    }

    /** The {@link #names} without those whose guard only observes. Never blocks. */
    public Set<TableName> enforced() throws UnavailableException {
        connected();
        return roster.enforced();
    }

    /** The columns whose default differs from one evaluation to the next, as {@code now()} does. */
    public Set<String> varyingColumns(List<Column> columns) throws IOException {
        Catalog catalog = connected().catalog();
        return volatility.get(home, () -> Volatility.read(catalog)).varyingColumns(columns);
    }

    /** The guarded table whose rows that one holds, so that nobody else may write it. Never blocks. */
    public Optional<TableName> storedIn(TableName table) throws UnavailableException {
        connected();
        return roster.storedIn(table).map(GuardedTable::name);
    }

    public Optional<DedupTable> find(TableName table) throws UnavailableException {
        return entry(table).map(GuardedTable::guard);
    }

    /** One for the table, or one for each of its shards; none if it is not guarded. Never blocks. */
    public List<Lease> leasesOf(TableName table) throws UnavailableException {
        return entry(table).map(GuardedTable::leases).orElse(List.of());
    }

    /** The table that a Distributed one has on each shard. Never blocks. */
    public Optional<TableName> shardTableOf(TableName table) throws UnavailableException {
        return entry(table)
                .flatMap(GuardedTable::layout)
                .map(layout -> layout.spread().local());
    }

    Optional<GuardedTable> entry(TableName table) throws UnavailableException {
        connected();
        return roster.find(table);
    }

    public SourceRows sourceRows() {
        return new SourceRows(home.shared);
    }

    public PrimaryKeyTables primaryKeyTables() {
        return primaryKeyTables;
    }

    public boolean hasTtl(TableName table) throws IOException {
        return TableInfo.read(catalogOf(table), shardTableOf(table).orElse(table))
                .filter(TableInfo::hasTtl)
                .isPresent();
    }

    /** The table that a materialized view of that table fills; the view itself if it is gone. */
    public TableName targetOf(TableName table, TableName view) throws IOException {
        return TableInfo.read(catalogOf(table), view).map(TableInfo::target).orElse(view);
    }

    /** A Distributed table's first shard stands for all. */
    private Catalog catalogOf(TableName table) throws UnavailableException {
        return entry(table)
                .flatMap(GuardedTable::sharded)
                .map(shards -> shards.sites().get(0))
                .orElse(home)
                .shared
                .catalog();
    }

    public List<DedupTable> all() throws UnavailableException {
        connected();
        return roster.entries().stream()
                .map(GuardedTable::guard)
                .sorted(Comparator.comparing(guard -> guard.table().toString()))
                .toList();
    }

    /** Why ClickHouse cannot be reached, as of a second ago. */
    public Optional<String> problem() {
        return poller.problem();
    }

    /** To be called after a statement that may have changed tables, and before its reply. */
    public void tablesChanged() {
        primaryKeyTables.tablesChanged();
        roster.entries().forEach(GuardedTable::invalidate);
    }

    /**
     * Guards the table, or changes its guard, in all gateways. Keys already known are kept unless the key or the buckets change.
     *
     * @throws StoppedException if the table is unfit, or the change would lose keys that are remembered forever
     */
    public void guard(TableName table, GuardOptions wanted) throws IOException {
        connected();
        primaryKeyTables.forgetIfGone(table);
        registrar.guard(table, wanted);
        if (!registrar.announce()) {
            // A gateway that is out of reach lets inserts past for as long as it trusts its last poll.
            scheduler.sleep(INFORMED.minusNanos(roster.nanosSinceNewTable()));
        }
    }

    /** Starts a primary-key table's guard, or restarts it with other rules. */
    void define(TableName table, GuardOptions wanted) throws IOException {
        registrar.define(table, wanted);
        registrar.announce();
    }

    /** Lets inserts past again and deletes the guard's keys. Returns false if the table was not guarded. */
    public boolean release(TableName table) throws IOException {
        return release(table, any -> true);
    }

    boolean release(TableName table, Predicate<GuardSpec> meant) throws IOException {
        connected();
        boolean released = registrar.release(table, meant);
        if (released) {
            registrar.announce();
        }
        return released;
    }

    ServerConnection connected() throws UnavailableException {
        if (!poller.hasLoaded()) {
            throw new UnavailableException("The gateway has not yet learnt which tables are guarded: "
                    + problem().orElse("it is starting"));
        }
        return home.shared;
    }

    /** Every guard saves a checkpoint and gives its table up. */
    @Override
    public void close() {
        poller.close();
        registrar.close(scheduler);
        peers.close();
    }
}
