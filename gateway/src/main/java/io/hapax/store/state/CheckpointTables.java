package io.hapax.store.state;

import io.hapax.api.GuardOptions;
import io.hapax.clickhouse.Reply;
import io.hapax.clickhouse.Request;
import io.hapax.dictionary.BucketEnd;
import io.hapax.dictionary.KeyDictionary;
import io.hapax.dictionary.KeyIds;
import io.hapax.protocol.Checkpoint;
import io.hapax.protocol.CheckpointStore;
import io.hapax.protocol.DictionaryManifest;
import io.hapax.protocol.Session;
import io.hapax.rows.BinaryBuffer;
import io.hapax.sql.TableName;
import io.hapax.store.server.Replication;
import io.hapax.store.server.ServerConnection;
import io.hapax.upsert.merge.UpsertSchema;
import java.io.IOException;
import java.time.Duration;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.IntStream;

/**
 * One guard's rows in {@code hapax.dictionary} and {@code hapax.checkpoints}. Each segment's keys are a partition, whose UUID
 * is the guard's with the segment's number worked into its last 32 bits.
 */
public record CheckpointTables(ServerConnection server, UUID guard, GuardOptions options) implements CheckpointStore {
    /** ClickHouse holds a part in memory while it writes it. */
    private static final int PART_BYTES = 512 << 20;

    /** ClickHouse sorts blocks of so many rows, whatever their size. */
    private static final String READ_ROWS = "1024";

    /** Counting or sorting a large dictionary is silent for long. */
    private static final Duration TIMEOUT = Duration.ofHours(1);

    @Override
    public Optional<Checkpoint> last() throws IOException {
        String sql =
                "SELECT sequence, state, base64Encode(live) FROM hapax.checkpoints WHERE guard = '%s' ORDER BY sequence DESC LIMIT 1"
                        .formatted(guard);
        return server
                .catalog()
                .query(
                        sql,
                        row -> CheckpointFormat.read(
                                row.getLong(1),
                                row.getString(2),
                                Base64.getDecoder().decode(row.getString(3)),
                                options.forever()))
                .stream()
                .findFirst();
    }

    @Override
    public void save(Session session, Checkpoint checkpoint) throws IOException {
        String sql =
                "INSERT INTO hapax.checkpoints (guard, sequence, state) SELECT '%s', %d, state FROM input('state String') FORMAT RowBinary"
                        .formatted(guard, checkpoint.sequence());
        var row = new BinaryBuffer();
        byte[] state = CheckpointFormat.write(checkpoint);
        row.putString(state, 0, state.length);
        server.execute(ServerConnection.fenced(server.write(sql).with(quorum()), session)
                .body(row::writeTo));
    }

    /** A checkpoint that reserves ids must outlive its replica. */
    private Map<String, String> quorum() throws IOException {
        UpsertSchema schema = options.primaryKey() == null ? null : new UpsertSchema(options.primaryKey());
        return schema != null && schema.reservesIds()
                ? Map.of("insert_quorum", String.valueOf(schema.quorum()))
                : Map.of();
    }

    private UUID partitionOf(int segment) {
        return new UUID(guard.getMostSignificantBits(), guard.getLeastSignificantBits() ^ segment);
    }

    @Override
    public long saveKeys(
            Session session,
            int segment,
            long writer,
            KeyDictionary dictionary,
            List<BucketEnd> from,
            List<BucketEnd> to)
            throws IOException {
        String sql =
                """
                INSERT INTO hapax.dictionary (guard, shard, id, writer, key)
                SELECT '%s', intDiv(id - 1, %d) %% %d, id, %d, key FROM input('id UInt64, key String') FORMAT Native""".formatted(partitionOf(segment), KeyIds.DEFAULT_RANGE_SIZE, options.dictionaryBuckets(), writer);
        var blocks = new DictionaryBlocks(dictionary, from, to, PART_BYTES);
        server.execute(ServerConnection.fenced(server.write(sql).with(DictionaryBlocks.SETTINGS), session)
                .body(blocks::writeTo));
        return blocks.rows();
    }

    @Override
    public long countRows(int segment, DictionaryManifest manifest) throws IOException {
        if (server.replicaSet().isReplicated()) {
            // Keys that only a dead replica has count as lost, and are stored again.
            var unused = new Replication(server, new TableName("hapax", "dictionary")).awaitLive();
        }
        return Long.parseLong(server.http()
                .text(server.read("SELECT count() " + rowsOf(segment, manifest)).timeout(TIMEOUT)));
    }

    @Override
    public void readKeys(int segment, DictionaryManifest manifest, int bucket, int from, KeySink sink)
            throws IOException {
        String sql = "SELECT id, key %s AND shard = %d AND id >= %d ORDER BY shard, id FORMAT RowBinary"
                .formatted(rowsOf(segment, manifest), bucket, id(bucket, from));
        Request request = server.read(sql).with("max_block_size", READ_ROWS);
        try (Reply reply = server.http().send(request.timeout(TIMEOUT))) {
            new DictionaryRows(options.dictionaryBuckets(), manifest.singleKeys(bucket), from, sink).read(reply.body());
        }
    }

    /** A writer's rows begin where its predecessor's end, so only their last ids need to be given. */
    private String rowsOf(int segment, DictionaryManifest manifest) {
        List<Long> writers =
                manifest.ranges().stream().map(DictionaryManifest.Range::writer).toList();
        List<Long> lastIds = manifest.ranges().stream()
                .flatMap(range -> IntStream.range(0, options.dictionaryBuckets())
                        .mapToObj(bucket -> {
                            int count = range.ends().get(bucket).count();
                            return count == 0 ? 0 : id(bucket, count - 1);
                        }))
                .toList();
        return """
                FROM hapax.dictionary WHERE guard = '%s' AND (indexOf(CAST('%s', 'Array(Int64)'), writer) AS position) > 0
                AND id <= CAST('%s', 'Array(UInt64)')[(position - 1) * %d + shard + 1]""".formatted(partitionOf(segment), writers, lastIds, options.dictionaryBuckets());
    }

    private long id(int bucket, int ordinal) {
        return DictionaryBlocks.id(bucket, ordinal, options.dictionaryBuckets());
    }

    @Override
    public void deleteKeysBefore(Session session, int segment) throws IOException {
        for (UUID partition : partitionsBefore(segment)) {
            server.execute(ServerConnection.fenced(dropping(server, "dictionary", partition), session));
        }
    }

    private List<UUID> partitionsBefore(int segment) throws IOException {
        String sql =
                "SELECT DISTINCT extract(partition, '[-0-9a-f]{36}') FROM system.parts WHERE database = 'hapax' AND table = 'dictionary' AND active AND position(partition, '%s') > 0"
                        .formatted(guard.toString().substring(0, 28));
        return server.catalog().strings(sql).stream()
                .map(UUID::fromString)
                .filter(partition -> (partition.getLeastSignificantBits() ^ guard.getLeastSignificantBits()) < segment)
                .toList();
    }

    public static Request dropping(ServerConnection server, String table, UUID partition) {
        return server.ddl("ALTER TABLE hapax.%s DROP PARTITION '%s' SETTINGS max_partition_size_to_drop = 0"
                .formatted(table, partition));
    }

    public void delete() throws IOException {
        for (String table : List.of("checkpoints", "doubts")) {
            server.execute(dropping(server, table, guard));
        }
        for (UUID partition : partitionsBefore(Integer.MAX_VALUE)) {
            server.execute(dropping(server, "dictionary", partition));
        }
    }
}
