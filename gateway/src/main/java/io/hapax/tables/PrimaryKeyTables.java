package io.hapax.tables;

import com.github.benmanes.caffeine.cache.Cache;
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
import io.hapax.store.state.ReplicaSessions;
import io.hapax.store.upsert.Retention;
import io.hapax.store.upsert.StorageDdl;
import io.hapax.store.upsert.StorageNames;
import io.hapax.store.upsert.StorageTable;
import io.hapax.store.upsert.StorageViews;
import io.hapax.upsert.PrimaryKeyTable;
import io.hapax.upsert.ddl.UnsupportedStatements;
import io.hapax.upsert.merge.UpsertSchema;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Creates, changes and drops primary-key tables, under the service account. Callers check the client's rights first. Thread-safe. */
public final class PrimaryKeyTables {

    private static final Logger LOG = LoggerFactory.getLogger(PrimaryKeyTables.class);

    private final Tables tables;
    private final Scheduler scheduler;
    private final Retention retention;

    /** Serializes the DDL statements about each table. */
    private final LoadingCache<TableName, Object> locks =
            Caffeine.newBuilder().weakValues().build(table -> new Object());

    /** The tables whose replicas have been checked lately. */
    private final Cache<PrimaryKeyTable, Boolean> replicasChecked = Caffeine.newBuilder()
            .weakKeys()
            .expireAfterWrite(Duration.ofSeconds(30))
            .build();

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
        GuardedTable entry =
                tables.entry(table).filter(any -> any.primaryKey().isPresent()).orElse(null);
        // Another gateway may be making a new table of the name.
        if (entry != null
                && isGone(ddlOf(entry.primaryKey().orElseThrow()))
                && tables.release(table, entry.spec()::equals)) {
            LOG.warn(
                    "{} is gone, and its rows stay until someone runs: DROP TABLE {}",
                    table,
                    StorageNames.storageOf(table).quoted());
        }
    }

    /** A replicated table that one replica lacks is repaired there. */
    private boolean isGone(StorageDdl ddl) throws IOException {
        String detached = "SELECT count() FROM system.detached_tables WHERE " + ServerConnection.about(ddl.table());
        for (ServerConnection server : ddl.servers()) {
            if (StorageViews.find(server.catalog(), ddl.table()).isPresent()
                    || server.catalog().number(detached) > 0) {
                return false;
            }
        }
        return true;
    }

    /** Connects to a replica that has the table. For one that is not replicated, that is the replica of its last owner. */
    private StorageDdl ddlOf(PrimaryKeyTable table) throws IOException {
        TableName name = table.writer().table();
        ServerConnection server = tables.connected().replicaSet().pinned();
        new ReplicaSessions(server, name, StorageNames.storageOf(name), scheduler).chooseServer();
        return new StorageDdl(server, name, table.upsertSchema());
    }

    /** Clients' queries go to one replica, and a table may be written through another. This waits for theirs to catch up. */
    public void awaitReplica(TableName table) throws IOException {
        if (isReplicated(table)) {
            tables.connected().synchronize(StorageNames.storageOf(table));
        }
    }

    public boolean isReplicated(TableName table) throws IOException {
        return new StorageDdl(tables.connected(), table, existing(table).upsertSchema()).replicates();
    }

    /** Returns false if a table of that name exists. Where there are replicas, the table is replicated. */
    public boolean create(TableName table, UpsertSchema declared) throws IOException {
        ServerConnection server = tables.connected().replicaSet().pinned();
        int replicas = server.replicaSet().replicas.size();
        UpsertSchema schema = declared.replicationFactor == UpsertSchema.UNREPLICATED && replicas > 1
                ? declared.withOptions(Map.of(UpsertSchema.REPLICATION_FACTOR, String.valueOf(replicas)), List.of())
                : declared;
        var ddl = new StorageDdl(server, table, schema);
        synchronized (locks.get(table)) {
            if (TableInfo.read(server.catalog(), table).isPresent()) {
                return false;
            }
            if (!ddl.replicates()) {
                requireLocalDatabase(server.catalog(), table);
            }
            tables.release(table);
            ddl.create();
            // Views outlive their source, and ClickHouse lists them only once a table has its name again.
            List<TableName> views = ddl.viewsOn(server).dependents();
            if (!views.isEmpty()) {
                ddl.drop();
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
                    "the gateway knows one replica, so a primary-key table in a Replicated database would be empty on the other replicas; name them all in --clickhouse");
        }
    }

    public interface Alteration {
        UpsertSchema of(UpsertSchema current) throws IOException;
    }

    /** Restarts the table's writer, so writes in flight may get a 503. */
    public void alter(TableName table, Alteration alteration) throws IOException {
        synchronized (locks.get(table)) {
            UpsertSchema current = existing(table).upsertSchema();
            UpsertSchema next = alteration.of(current);
            if (!next.declaration.equals(current.declaration)) {
                new StorageDdl(ddlOf(existing(table)).server(), table, next).alterFrom(current);
                tables.define(table, GuardOptions.of(next));
            }
        }
        awaitReady(table);
        repairReplicas(existing(table));
        try {
            existing(table).expire(Instant.now());
        } catch (MovedException elsewhere) {
            // The new owner expires the partitions once it is ready.
        }
    }

    public void drop(TableName table) throws IOException {
        synchronized (locks.get(table)) {
            StorageDdl ddl = ddlOf(existing(table));
            ddl.requireAllReplicas();
            tables.release(table);
            ddl.drop();
        }
    }

    public void optimize(TableName table) throws IOException {
        storageOf(existing(table)).optimize();
    }

    private StorageTable storageOf(PrimaryKeyTable table) throws IOException {
        StorageDdl ddl = ddlOf(table);
        return new StorageTable(ddl.server(), ddl.table(), ddl.schema());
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

    /** Starts the owner's background work on the table, if any is due. Never blocks. */
    void maintain(PrimaryKeyTable table) {
        if (table.writer().status().state() == GuardStatus.State.READY) {
            retention.startIfDue(table, () -> storageOf(table).purge());
        }
        if (table.upsertSchema().replicationFactor != UpsertSchema.UNREPLICATED
                && replicasChecked.asMap().putIfAbsent(table, true) == null) {
            scheduler.spawn(() -> repairReplicas(table));
        }
    }

    private void repairReplicas(PrimaryKeyTable table) {
        TableName name = table.writer().table();
        synchronized (locks.get(name)) {
            try {
                // The table may have been altered or dropped meanwhile.
                if (running(name).equals(Optional.of(table)) && isReplicated(name)) {
                    ddlOf(table).repairReplicas();
                }
            } catch (IOException failure) {
                LOG.warn("{}", failure.getMessage());
            }
        }
    }

    private Optional<PrimaryKeyTable> running(TableName table) throws UnavailableException {
        return tables.entry(table).flatMap(GuardedTable::primaryKey);
    }
}
