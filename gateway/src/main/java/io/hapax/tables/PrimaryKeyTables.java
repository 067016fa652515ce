package io.hapax.tables;

import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import io.hapax.api.GuardOptions;
import io.hapax.api.GuardStatus;
import io.hapax.api.MovedException;
import io.hapax.api.UnavailableException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.concurrent.Scheduler;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.store.server.Catalog;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.server.TableInfo;
import io.hapax.store.state.GuardSpec;
import io.hapax.store.state.ReplicaSessions;
import io.hapax.store.upsert.Retention;
import io.hapax.store.upsert.StorageTable;
import io.hapax.upsert.PrimaryKeyTable;
import io.hapax.upsert.ddl.UnsupportedStatements;
import io.hapax.upsert.merge.UpsertSchema;
import java.io.IOException;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;

/** Creates, changes and drops primary-key tables, under the service account. Callers check the client's rights first. Thread-safe. */
public final class PrimaryKeyTables {

    private final Tables tables;
    private final Scheduler scheduler;
    private final Retention retention;

    /** Serializes the DDL statements about each table. */
    private final LoadingCache<TableName, Object> locks =
            Caffeine.newBuilder().weakValues().build(table -> new Object());

    /** Counts the statements that may have dropped a table. */
    private final AtomicLong changes = new AtomicLong();

    private final Map<TableName, Long> confirmedAt = new ConcurrentHashMap<>();

    PrimaryKeyTables(Tables tables, Scheduler scheduler) {
        this.tables = tables;
        this.scheduler = scheduler;
        this.retention = new Retention(scheduler);
    }

    public Optional<PrimaryKeyTable> find(TableName table) throws IOException {
        confirm(table);
        return running(table);
    }

    /** All primary-key tables, as last known. Never blocks. */
    public List<TableName> names() throws UnavailableException {
        var names = new ArrayList<TableName>();
        for (TableName name : tables.names()) {
            running(name).ifPresent(table -> names.add(name));
        }
        return names;
    }

    /** Forgets the table if a statement has dropped it, as by dropping its database. Otherwise it costs nothing. */
    void confirm(TableName table) throws IOException {
        long now = changes.get();
        if (running(table).isPresent() && !Objects.equals(confirmedAt.get(table), now)) {
            forgetIfGone(table);
            confirmedAt.put(table, now);
        }
    }

    public boolean hasRowPolicy(TableName table) throws IOException {
        String sql = "SELECT count() FROM system.row_policies WHERE database = %s AND table IN ('', %s)"
                .formatted(Sql.literal(table.database()), Sql.literal(table.table()));
        return tables.connected().catalog().number(sql) > 0;
    }

    void tablesChanged() {
        changes.incrementAndGet();
        confirmedAt.clear();
    }

    /** A table that was dropped directly in ClickHouse leaves its storage behind, since it may only have been renamed. */
    void forgetIfGone(TableName table) throws IOException {
        Optional<GuardSpec> spec = tables.entry(table)
                .filter(entry -> entry.primaryKey().isPresent())
                .map(GuardedTable::spec);
        // Another gateway may be making a new table of the name.
        if (spec.isPresent() && isGone(table)) {
            tables.release(table, spec.get()::equals);
        }
    }

    private boolean isGone(TableName table) throws IOException {
        Catalog catalog = serverOf(table).catalog();
        return StorageTable.view(catalog, table).isEmpty()
                && catalog.number("SELECT count() FROM system.detached_tables WHERE " + ServerConnection.about(table))
                        == 0;
    }

    /** A primary-key table is not replicated, so among replicas only the one that its owners have used has it. */
    private ServerConnection serverOf(TableName table) throws IOException {
        ServerConnection server = tables.connected().replicaSet().pinned();
        new ReplicaSessions(server, table, scheduler).chooseServer();
        return server;
    }

    /** Returns false if a table of that name exists. */
    public boolean create(TableName table, UpsertSchema schema) throws IOException {
        ServerConnection server = tables.connected().replicaSet().pinned();
        synchronized (locks.get(table)) {
            if (TableInfo.read(server.catalog(), table).isPresent()) {
                return false;
            }
            requireLocalDatabase(server.catalog(), table);
            tables.release(table);
            var storage = new StorageTable(server, table, schema);
            storage.create();
            storage.createViews(false);
            // Views outlive their source, and ClickHouse lists them only once a table has its name again.
            List<TableName> views = storage.idleViews();
            if (!views.isEmpty()) {
                storage.drop();
                throw ErrorCode.NOT_IMPLEMENTED.because("%s reads %s, but a primary-key table %s"
                        .formatted(views.get(0), table, UnsupportedStatements.FEEDS_NO_VIEW));
            }
            tables.define(table, GuardOptions.of(schema));
        }
        awaitReady(table);
        return true;
    }

    private static void requireLocalDatabase(Catalog catalog, TableName table) throws IOException {
        String sql = "SELECT count() FROM system.databases WHERE engine = 'Replicated' AND name = ";
        if (catalog.number(sql + Sql.literal(table.database())) > 0) {
            throw ErrorCode.NOT_IMPLEMENTED.because(
                    "a primary-key table is not replicated, so in a Replicated database it"
                            + " would be empty on the other replicas; create it in an Atomic database");
        }
    }

    public interface Alteration {
        UpsertSchema of(UpsertSchema current) throws IOException;
    }

    /** Restarts the table's writer, so writes in flight may get a 503. */
    public void alter(TableName table, Alteration alteration) throws IOException {
        synchronized (locks.get(table)) {
            UpsertSchema current = existing(table).rules();
            UpsertSchema next = alteration.of(current);
            if (!next.declaration.equals(current.declaration)) {
                new StorageTable(serverOf(table), table, next).alterFrom(current);
                tables.define(table, GuardOptions.of(next));
            }
        }
        awaitReady(table);
        try {
            existing(table).expire(Instant.now());
        } catch (MovedException elsewhere) {
            // The new owner expires the partitions once it is ready.
        }
    }

    public void drop(TableName table) throws IOException {
        synchronized (locks.get(table)) {
            StorageTable storage = storageOf(existing(table));
            tables.release(table);
            storage.drop();
        }
    }

    public void optimize(TableName table) throws IOException {
        storageOf(existing(table)).optimize();
    }

    private StorageTable storageOf(PrimaryKeyTable table) throws IOException {
        TableName name = table.guard().table();
        return new StorageTable(serverOf(name), name, table.rules());
    }

    private void awaitReady(TableName table) throws IOException {
        tables.find(table).orElseThrow(() -> dropped(table)).schema();
    }

    private static ClickHouseException dropped(TableName table) {
        return ErrorCode.UNKNOWN_TABLE.because("table " + table + " has just been dropped");
    }

    public PrimaryKeyTable existing(TableName table) throws IOException {
        return running(table).orElseThrow(() -> dropped(table));
    }

    void expireIfDue(PrimaryKeyTable table) {
        if (table.guard().status().state() == GuardStatus.State.READY) {
            retention.startIfDue(table, () -> storageOf(table).purge());
        }
    }

    private Optional<PrimaryKeyTable> running(TableName table) throws UnavailableException {
        return tables.entry(table).flatMap(GuardedTable::primaryKey);
    }
}
