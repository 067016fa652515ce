package io.hapax.store;

import io.hapax.clickhouse.ClickHouse;
import io.hapax.guard.Guard;
import io.hapax.guard.GuardOptions;
import io.hapax.guard.PrimaryKeyTable;
import io.hapax.guard.RowCache;
import io.hapax.guard.Scheduler;
import io.hapax.guard.StoppedException;
import io.hapax.guard.Store;
import io.hapax.guard.ThreadScheduler;
import io.hapax.guard.UnavailableException;
import io.hapax.merge.Declaration;
import io.hapax.merge.Rules;
import io.hapax.sql.TableName;
import io.hapax.store.Roster.Entry;
import io.micrometer.core.instrument.MeterRegistry;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.apache.commons.io.file.PathUtils;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs a guard for each table that {@code hapax.guards} lists, and tells each when its table changes. Until that list has
 * been read, no insert is let through, since any table might be on it. Thread-safe; changes are made one at a time.
 */
public final class Guards implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Guards.class);
    private static final Duration WATCH_INTERVAL = Duration.ofSeconds(1);
    private static final TableName SPECS = new TableName("hapax", "guards");

    /**
     * How guards run.
     *
     * @param directory for the dictionaries' files
     * @param commitTimeout how long ClickHouse may be silent before a commit is in doubt
     */
    public record Options(Path directory, Duration commitTimeout) {}

    private final ClickHouse http;
    private final Catalog catalog;
    private final MeterRegistry meters;
    private final Options options;
    private final Scheduler scheduler = new ThreadScheduler();
    private final Roster roster = new Roster();
    private final Watcher watcher = new Watcher();
    private final PrimaryKeyTables primaryKeyTables = new PrimaryKeyTables(this, scheduler);
    private final RowCache rowCache = new RowCache(Runtime.getRuntime().maxMemory() / 4);
    private final CompletableFuture<Void> closing = new CompletableFuture<>();
    private volatile @Nullable Backend backend;

    /** Why ClickHouse could not be asked last time. */
    private volatile @Nullable String problem;

    public Guards(ClickHouse http, Catalog catalog, MeterRegistry meters, Options options) {
        this.http = http;
        this.catalog = catalog;
        this.meters = meters;
        this.options = options;
    }

    /**
     * Loads the guards, or keeps trying if ClickHouse does not answer.
     *
     * @throws StoppedException if it answers and is unfit
     */
    public void start() throws StoppedException {
        try {
            watch();
        } catch (StoppedException unfit) {
            throw unfit;
        } catch (IOException failure) {
            report(failure);
        }
        scheduler.spawn(() -> {
            for (scheduler.await(closing, WATCH_INTERVAL);
                    !closing.isDone();
                    scheduler.await(closing, WATCH_INTERVAL)) {
                try {
                    watch();
                } catch (IOException | RuntimeException failure) {
                    report(failure);
                }
            }
        });
    }

    /** Never blocks. */
    public Route route(TableName table) throws UnavailableException {
        connected();
        return roster.route(table);
    }

    /** Never blocks. */
    public Set<TableName> names() throws UnavailableException {
        connected();
        return roster.names();
    }

    public Optional<Guard> find(TableName table) throws UnavailableException {
        connected();
        return roster.find(table).map(Entry::guard);
    }

    Optional<Entry> entry(TableName table) throws UnavailableException {
        connected();
        return roster.find(table);
    }

    public PrimaryKeyTables primaryKeyTables() {
        return primaryKeyTables;
    }

    public boolean hasTtl(TableName table) throws IOException {
        return TableInfo.read(catalog, table).filter(TableInfo::hasTtl).isPresent();
    }

    /** The table that a materialized view fills; the view itself if it is gone. */
    public TableName targetOf(TableName view) throws IOException {
        return TableInfo.read(catalog, view).map(TableInfo::target).orElse(view);
    }

    public List<Guard> all() throws UnavailableException {
        connected();
        return roster.entries().stream()
                .map(Entry::guard)
                .sorted(Comparator.comparing(guard -> guard.table().toString()))
                .toList();
    }

    /** Why ClickHouse cannot be reached, as of a second ago. */
    public Optional<String> problem() {
        return Optional.ofNullable(problem);
    }

    /** To be called after a statement that may have changed tables, and before its reply. */
    public void tablesChanged() {
        primaryKeyTables.tablesChanged();
        roster.entries().forEach(entry -> entry.guard().invalidate());
    }

    /**
     * Guards the table, or changes its guard. Keys already known are kept unless the key or the buckets change.
     *
     * @throws StoppedException if the table is unfit, or the change would lose keys that are remembered forever
     */
    public synchronized List<TableSetting> guard(TableName table, GuardOptions wanted) throws IOException {
        Backend server = connected();
        if (primaryKeyTables.isStorage(table)) {
            throw new StoppedException("Table " + table + " is the storage of a primary-key table");
        }
        Inspection inspection = Inspection.of(catalog, table, wanted.key());
        primaryKeyTables.forgetIfGone(table);
        Optional<GuardSpec> last = Optional.ofNullable(load(server).get(table));
        Optional<GuardSpec> current = last.filter(spec -> !spec.released());
        boolean sameKeys =
                current.filter(spec -> spec.options().hasSameKeysAs(wanted)).isPresent();
        if (!sameKeys && current.filter(spec -> spec.options().forever()).isPresent()) {
            throw new StoppedException(
                    "Table " + table + " remembers its keys forever; release it before changing its key or buckets");
        }
        if (wanted.auditDays() > 0) {
            AuditTable.create(catalog, table);
        }
        List<TableSetting> settings = inspection.applySettings(catalog);
        define(server, table, last, wanted);
        return settings;
    }

    /** Starts a primary-key table's guard, or restarts it with other rules. */
    synchronized void define(TableName table, GuardOptions wanted) throws IOException {
        Backend server = connected();
        define(server, table, Optional.ofNullable(load(server).get(table)), wanted);
    }

    private void define(Backend server, TableName table, Optional<GuardSpec> last, GuardOptions wanted)
            throws IOException {
        Optional<GuardSpec> current = last.filter(spec -> !spec.released());
        if (current.filter(spec -> spec.options().equals(wanted)).isEmpty()) {
            UUID id = current.filter(spec -> spec.options().hasSameKeysAs(wanted))
                    .map(GuardSpec::id)
                    .orElseGet(UUID::randomUUID);
            replace(server, new GuardSpec(table, last.map(GuardSpec::revision).orElse(0L) + 1, id, wanted, false));
        }
    }

    /** Lets inserts past again and deletes the guard's keys. Returns false if the table was not guarded. */
    public synchronized boolean release(TableName table) throws IOException {
        Backend server = connected();
        GuardSpec spec = load(server).get(table);
        if (spec == null || spec.released()) {
            return false;
        }
        replace(server, new GuardSpec(table, spec.revision() + 1, spec.id(), spec.options(), true));
        new SessionStore(server, table).retireOtherAccounts();
        return true;
    }

    private void replace(Backend server, GuardSpec spec) throws IOException {
        spec.save(server);
        load(server);
    }

    private void watch() throws IOException {
        Backend server = backend;
        if (server == null) {
            server = Backend.connect(http, catalog);
            load(server);
            backend = server;
        }
        var watched = new HashSet<>(roster.names());
        watched.add(SPECS);
        Set<TableName> changed = watcher.changedAmong(catalog, watched);
        for (Entry entry : roster.entries()) {
            TableName table = entry.spec().table();
            if (changed.contains(table) || changed.contains(StorageTable.storageOf(table))) {
                entry.guard().notice();
            }
            if (changed.contains(table)) {
                primaryKeyTables.forgetIfGone(table);
            }
            entry.primaryKey().ifPresent(primaryKeyTables::expireIfDue);
        }
        if (changed.contains(SPECS) || problem != null) {
            Migrations.apply(catalog);
            load(server);
        }
        if (problem != null) {
            LOG.info("ClickHouse answers again");
            problem = null;
        }
    }

    private void report(Exception failure) {
        if (problem == null && !closing.isDone()) {
            LOG.warn("Cannot reach ClickHouse: {}", failure.getMessage());
        }
        problem = String.valueOf(failure.getMessage());
    }

    /** Makes the running guards match the stored list, which it returns. */
    private synchronized Map<TableName, GuardSpec> load(Backend server) throws IOException {
        var specs = new HashMap<TableName, GuardSpec>();
        GuardSpec.readAll(server).forEach(spec -> specs.put(spec.table(), spec));
        for (Entry running : roster.entries()) {
            GuardSpec stored = specs.get(running.spec().table());
            if (stored == null || stored.revision() < running.spec().revision()) {
                // Only a release ends a guard, never a row that ClickHouse lost.
                running.spec().save(server);
                specs.put(running.spec().table(), running.spec());
            }
        }
        for (GuardSpec spec : specs.values()) {
            Optional<Entry> running = roster.find(spec.table());
            if (!closing.isDone()
                    && !running.map(entry -> entry.spec().equals(spec)).orElse(spec.released())) {
                change(server, running, spec);
            }
        }
        return specs;
    }

    private void change(Backend server, Optional<Entry> running, GuardSpec spec) throws IOException {
        running.ifPresent(Guards::stop);
        if (spec.released()) {
            roster.remove(spec.table());
        } else {
            roster.add(open(server, spec));
        }
        Optional<GuardSpec> obsolete = running.map(Entry::spec)
                .filter(old -> spec.released() || !old.id().equals(spec.id()));
        if (obsolete.isPresent()) {
            archive(server, obsolete.get()).delete();
            Path files = directoryOf(obsolete.get());
            if (Files.exists(files)) {
                PathUtils.deleteDirectory(files);
            }
        }
    }

    private Entry open(Backend server, GuardSpec spec) throws IOException {
        var guardMeters = new GuardMeters(meters, spec.table());
        var table = new TableStore(server, spec.table(), spec.options(), options.commitTimeout, guardMeters.commits);
        var store = new Store(new SessionStore(server, spec.table()), table, archive(server, spec));
        Declaration declaration = spec.options().primaryKey();
        Optional<PrimaryKeyTable> primaryKey = Optional.empty();
        if (declaration != null) {
            var rules = new Rules(declaration);
            var storage = new StorageTable(server, spec.table(), rules);
            primaryKey = Optional.of(
                    new PrimaryKeyTable(spec.table(), rules, store, storage, rowCache, scheduler, directoryOf(spec)));
        }
        Guard guard = primaryKey
                .map(PrimaryKeyTable::guard)
                .orElseGet(() -> new Guard(spec.table(), spec.options(), store, scheduler, directoryOf(spec)));
        if (spec.options().auditDays() > 0) {
            var audit = new AuditTable(server, spec.table(), spec.options().auditDays());
            guard.auditTo(new AuditQueue(AuditTable.beside(spec.table()).toString(), audit, scheduler).start());
        }
        guardMeters.observe(guard);
        return new Entry(spec, guard, guardMeters, primaryKey);
    }

    private static ArchiveStore archive(Backend server, GuardSpec spec) {
        return new ArchiveStore(server, spec.id(), spec.options().shards());
    }

    private Path directoryOf(GuardSpec spec) {
        return options.directory.resolve(spec.id().toString());
    }

    private static void stop(Entry entry) {
        entry.primaryKey().ifPresentOrElse(PrimaryKeyTable::close, entry.guard()::close);
        entry.meters().close();
    }

    Backend connected() throws UnavailableException {
        Backend server = backend;
        if (server == null) {
            throw new UnavailableException("The gateway has not yet learnt which tables are guarded: " + problem);
        }
        return server;
    }

    /** Every guard saves a checkpoint and gives its table up. */
    @Override
    public synchronized void close() {
        closing.complete(null);
        roster.entries().stream()
                .map(entry -> CompletableFuture.runAsync(() -> stop(entry), scheduler::spawn))
                .toList()
                .forEach(scheduler::await);
    }
}
