package io.hapax.store.upsert;

import static java.util.stream.Collectors.joining;

import io.hapax.api.UnavailableException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.store.server.Replica;
import io.hapax.store.server.Replication;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.server.TableInfo;
import io.hapax.upsert.merge.Declaration.Field;
import io.hapax.upsert.merge.StorageOptions;
import io.hapax.upsert.merge.UpsertSchema;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/**
 * Creates, alters and drops a primary-key table's storage and views. A replicated table has them on every replica, and any
 * other table on the given server alone.
 */
public record StorageDdl(ServerConnection server, TableName table, UpsertSchema schema) {
    static final String CHANGE_TYPE = "Enum8('+I' = 0, '-U' = 1, '+U' = 2, '-D' = 3)";

    /** With these, the rows of an answered insert outlive a loss of power. */
    static final List<String> SYNC_SETTINGS =
            List.of("fsync_after_insert", "fsync_part_directory", "min_rows_to_fsync_after_merge");

    private static final Duration TIMEOUT = Duration.ofHours(1);

    /** Whether the storage is meant to be a replicated table. */
    public boolean replicates() {
        return schema.replicationFactor != UpsertSchema.UNREPLICATED
                && server.replicaSet().replicas.size() > 1;
    }

    /** The servers that are meant to have the table, beginning with this one. */
    public List<ServerConnection> servers() {
        return replicates()
                ? server.replicaSet().from(server.http().url()).stream()
                        .map(server::at)
                        .toList()
                : List.of(server);
    }

    public StorageViews viewsOn(ServerConnection replica) {
        return new StorageViews(replica, table, schema);
    }

    private TableName storage() {
        return StorageNames.storageOf(table);
    }

    /** Replaces whatever a dropped table of the name has left behind. If it fails, it leaves nothing. */
    public void create() throws IOException {
        requireEnoughReplicas();
        requireAllReplicas();
        for (ServerConnection replica : servers()) {
            viewsOn(replica).requireNamesFree();
            Optional<String> reader = StorageViews.readerOf(replica.catalog(), storage());
            if (reader.isPresent()) {
                throw ErrorCode.TABLE_ALREADY_EXISTS.because(
                        "%s holds the rows of %s; drop one of them first".formatted(storage(), reader.get()));
            }
        }
        try {
            // An id that a user has seen must outlive a loss of power.
            String definition = definition(schema.idColumn != UpsertSchema.NO_COLUMN);
            for (ServerConnection replica : servers()) {
                run(replica, definition);
            }
            createViews();
        } catch (ClickHouseException refused) {
            drop();
            throw refused;
        }
    }

    private void requireEnoughReplicas() throws ClickHouseException {
        List<URI> replicas = server.replicaSet().replicas;
        if (schema.replicationFactor > replicas.size()) {
            throw ErrorCode.BAD_ARGUMENTS.because(
                    "option '%s' is %d, but the gateway's --clickhouse names only %d replica%s"
                            .formatted(
                                    UpsertSchema.REPLICATION_FACTOR,
                                    schema.replicationFactor,
                                    replicas.size(),
                                    replicas.size() == 1 ? "" : "s"));
        }
    }

    /** A replica that missed a CREATE or a DROP would come back with another table of the same name. */
    public void requireAllReplicas() throws IOException {
        for (ServerConnection replica : replicates() ? servers() : List.<ServerConnection>of()) {
            try {
                server.replicaSet().inspect(replica, Replica.OWNERS);
            } catch (IOException down) {
                throw new UnavailableException(
                        "Creating or dropping %s takes every replica, and the one at %s does not answer"
                                .formatted(table, replica.http().url()),
                        down);
            }
        }
    }

    /** The statement that makes an empty storage. Each call gives a replicated one a new path in Keeper. */
    String definition(boolean synced) throws IOException {
        StorageOptions own = schema.storageOptions;
        var elements = new ArrayList<String>();
        schema.declaration.columns().forEach(column -> elements.add(column.sql() + codecOf(column.name())));
        own.indexes.forEach((name, index) -> elements.add("INDEX " + Sql.identifier(name) + " " + index));
        own.projections.forEach(
                (name, query) -> elements.add("PROJECTION " + Sql.identifier(name) + " " + projection(query)));
        String engine = "ReplacingMergeTree(";
        if (replicates()) {
            String path = server.replicaSet().inspect(server, Replica.OWNERS).statePath("tables/" + UUID.randomUUID());
            engine = "Replicated" + engine + Sql.literal(path) + ", '{replica}', ";
        }
        return """
                CREATE OR REPLACE TABLE %s (
                    _kind Enum8('row' = 0, 'change' = 1, 'event' = 2, 'partition' = 3),
                    _change_type %s,
                    _bucket UInt16,
                    _log_offset UInt64 CODEC(Delta, LZ4),
                    _position UInt64 CODEC(Delta, LZ4),
                    _event String,
                    _commit_timestamp DateTime64(3) DEFAULT now64(3),
                    %s)
                ENGINE = %s_log_offset) PARTITION BY (%s) ORDER BY (_position, %s) TTL %s
                SETTINGS deduplicate_merge_projection_mode = 'rebuild'%s%s""".formatted(
                        storage().quoted(),
                        CHANGE_TYPE,
                        String.join(", ", elements),
                        engine,
                        Sql.identifiers(schema.declaration.partitionedBy()),
                        Sql.identifiers(schema.declaration.key()),
                        ttl(),
                        SYNC_SETTINGS.stream()
                                .filter(any -> synced)
                                .map(name -> ", " + name + " = 1")
                                .collect(joining()),
                        replicates() ? ", " + Replication.QUICK_RETRIES : "");
    }

    private String codecOf(String column) {
        String codec = schema.storageOptions.codecs.get(column);
        return codec == null ? "" : " CODEC(" + codec + ")";
    }

    /** ClickHouse uses no projection under FINAL, so it gets the columns that the changelog's view reads. */
    private static String projection(String query) {
        String hidden = query.contains(" * ") ? "" : "_change_type, _bucket, _position, _commit_timestamp, ";
        return "(SELECT " + hidden + query.substring("SELECT ".length()) + ")";
    }

    private String ttl() {
        return "toDateTime(_commit_timestamp) + %d WHERE _kind = 'change'".formatted(schema.logTtl.toSeconds());
    }

    private void createViews() throws IOException {
        for (ServerConnection replica : servers()) {
            if (!viewsOn(replica).areCurrent()) {
                viewsOn(replica).create();
            }
        }
    }

    /** Alters the storage, and this server's views, from the earlier schema to this one. Safe to repeat. */
    public void alterFrom(UpsertSchema earlier) throws IOException {
        requireEnoughReplicas();
        List<Field> all = schema.declaration.columns();
        for (Field column : all.subList(earlier.layout.size(), all.size())) {
            alter("ADD COLUMN IF NOT EXISTS " + column.sql());
        }
        StorageOptions own = schema.storageOptions;
        for (String column : changed(earlier.storageOptions.codecs, own.codecs)) {
            alter("MODIFY COLUMN " + Sql.identifier(column)
                    + (own.codecs.containsKey(column) ? codecOf(column) : " CODEC(Default)"));
        }
        alterEach("INDEX", earlier.storageOptions.indexes, own.indexes, index -> index);
        alterEach("PROJECTION", earlier.storageOptions.projections, own.projections, StorageDdl::projection);
        if (!schema.logTtl.equals(earlier.logTtl)) {
            alter("MODIFY TTL " + ttl() + " SETTINGS mutations_sync = 1");
        }
        viewsOn(server).create();
    }

    /** ClickHouse builds a new index or projection for the existing rows in the background. */
    private void alterEach(String kind, Map<String, String> earlier, Map<String, String> now, UnaryOperator<String> sql)
            throws IOException {
        for (String name : changed(earlier, now)) {
            String element = Sql.identifier(name);
            alter("DROP %s IF EXISTS %s".formatted(kind, element));
            if (now.containsKey(name)) {
                alter("ADD %s %s %s".formatted(kind, element, sql.apply(now.get(name))));
                alter("MATERIALIZE %s %s SETTINGS mutations_sync = 0".formatted(kind, element));
            }
        }
    }

    private static List<String> changed(Map<String, String> earlier, Map<String, String> now) {
        return Stream.concat(earlier.keySet().stream(), now.keySet().stream())
                .distinct()
                .filter(name -> !Objects.equals(earlier.get(name), now.get(name)))
                .toList();
    }

    void alter(String command) throws IOException {
        run(server, "ALTER TABLE " + storage().quoted() + " " + command);
    }

    /**
     * Gives every replica the storage and current views, if it lacks them. That is so for a new replica, one that was down
     * during an ALTER, and all others when a table becomes replicated. It throws the first failure, once it has tried them all.
     */
    public void repairReplicas() throws IOException {
        Optional<String> path = server.replicaSet().inspect(server, storage()).tablePath();
        var failures = new ArrayList<IOException>();
        for (ServerConnection replica : path.isPresent() ? servers() : List.<ServerConnection>of()) {
            try {
                if (!server.replicaSet().inspect(replica, storage()).tablePath().equals(path)) {
                    // Should the replica have another table of this name, this fails and says so.
                    run(
                            replica,
                            server.catalog()
                                    .strings("SELECT create_table_query FROM system.tables WHERE "
                                            + TableInfo.named(storage()))
                                    .get(0));
                }
                if (!viewsOn(replica).areCurrent()) {
                    viewsOn(replica).create();
                }
            } catch (IOException failure) {
                failures.add(new UnavailableException(
                        "The replica at " + replica.http().url() + " lacks " + table, failure));
            }
        }
        if (!failures.isEmpty()) {
            throw failures.get(0);
        }
    }

    public void drop() throws IOException {
        for (ServerConnection replica : servers()) {
            viewsOn(replica).drop();
            run(replica, "DROP TABLE IF EXISTS " + storage().quoted());
        }
        // A table that was dropped before its migration has ended still has this.
        StorageMigration.dropFormerStorage(server, table);
    }

    private static void run(ServerConnection replica, String sql) throws IOException {
        replica.execute(replica.ddl(sql).timeout(TIMEOUT));
    }
}
