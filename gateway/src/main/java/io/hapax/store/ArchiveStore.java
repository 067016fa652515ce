package io.hapax.store;

import io.hapax.clickhouse.Reply;
import io.hapax.clickhouse.Request;
import io.hapax.dictionary.Dictionary;
import io.hapax.dictionary.Extent;
import io.hapax.dictionary.SlotSet;
import io.hapax.dictionary.Slots;
import io.hapax.guard.Checkpoint;
import io.hapax.guard.Coverage;
import io.hapax.guard.Doubt;
import io.hapax.guard.Lineage;
import io.hapax.guard.Session;
import io.hapax.guard.Store;
import io.hapax.rows.Keys;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Base64;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.IntStream;

/** One guard's rows in {@code hapax.dictionary} and {@code hapax.checkpoints}. */
record ArchiveStore(Backend backend, UUID guard, int shards) implements Store.Archive {
    private static final int BLOCK_KEYS = 1 << 16;

    /** The {@code state} column. Its names, and those of the records in it, are a stored format. */
    record State(Lineage lineage, Coverage coverage, List<Doubt> doubts) {}

    @Override
    public Optional<Checkpoint> lastCheckpoint() throws IOException {
        String sql =
                "SELECT sequence, state, base64Encode(live) FROM hapax.checkpoints WHERE guard = '%s' ORDER BY sequence DESC LIMIT 1"
                        .formatted(guard);
        return backend
                .catalog()
                .query(sql, row -> {
                    State state = Json.MAPPER.readValue(row.getString(2), State.class);
                    SlotSet live = SlotSet.deserialize(Base64.getDecoder().decode(row.getString(3)));
                    return new Checkpoint(row.getLong(1), state.lineage, live, state.coverage, state.doubts);
                })
                .stream()
                .findFirst();
    }

    @Override
    public void save(Session session, Checkpoint checkpoint) throws IOException {
        var state = new State(checkpoint.lineage(), checkpoint.coverage(), checkpoint.doubts());
        String sql = """
                INSERT INTO hapax.checkpoints (guard, sequence, state, live)
                SELECT '%s', %d, state, live FROM input('state String, live String') FORMAT RowBinary""".formatted(guard, checkpoint.sequence());
        backend.execute(Backend.fenced(backend.write(sql), session).body(out -> {
            BinaryOutput.writeString(out, Json.MAPPER.writeValueAsBytes(state));
            BinaryOutput.writeString(out, checkpoint.live().serialize());
        }));
    }

    @Override
    public void saveKeys(Session session, Dictionary dictionary, List<Extent> from, List<Extent> to)
            throws IOException {
        if (from.equals(to)) {
            return;
        }
        String sql = """
                INSERT INTO hapax.dictionary (guard, shard, id, writer, key)
                SELECT '%s', intDiv(id - 1, %d) %% %d, id, %d, key FROM input('id UInt64, key String') FORMAT Native""".formatted(
                        guard, Slots.DEFAULT_RANGE_SIZE, shards, session.owner().writer());
        backend.execute(Backend.fenced(backend.write(sql), session).bulkBody(out -> {
            for (int shard = 0; shard < shards; shard++) {
                int end = to.get(shard).count();
                for (long first = from.get(shard).count(); first < end; first += BLOCK_KEYS) {
                    writeBlock(dictionary, shard, (int) first, (int) Math.min(first + BLOCK_KEYS, end), out);
                }
            }
        }));
    }

    private void writeBlock(Dictionary dictionary, int shard, int first, int end, OutputStream out) throws IOException {
        ByteBuffer ids = ByteBuffer.allocate((end - first) * Long.BYTES).order(ByteOrder.LITTLE_ENDIAN);
        for (int ordinal = first; ordinal < end; ordinal++) {
            ids.putLong(id(shard, ordinal));
        }
        BinaryOutput.writeVarint(out, 2);
        BinaryOutput.writeVarint(out, end - first);
        BinaryOutput.writeString(out, "id");
        BinaryOutput.writeString(out, "UInt64");
        out.write(ids.array());
        BinaryOutput.writeString(out, "key");
        BinaryOutput.writeString(out, "String");
        dictionary.export(shard, first, end, out);
    }

    @Override
    public long countKeys(Lineage lineage) throws IOException {
        return Long.parseLong(backend.http().text(backend.read("SELECT count() " + rowsOf(lineage))));
    }

    @Override
    public void readKeys(Lineage lineage, int shard, int from, KeySink sink) throws IOException {
        String sql = "SELECT id, key %s AND shard = %d AND id >= %d ORDER BY shard, id FORMAT RowBinary"
                .formatted(rowsOf(lineage), shard, id(shard, from));
        try (Reply reply = backend.http().send(backend.read(sql))) {
            int[] ordinal = {from};

            BinaryRows.ofEncodedKeys().read(reply.body(), (keys, ids) -> {
                int gapless = 0;
                while (gapless < keys.count() && ids[gapless] == id(shard, ordinal[0] + gapless)) {
                    gapless++;
                }
                sink.accept(new Keys(
                        keys.bytes(), IntStream.range(0, gapless).map(keys::end).toArray(), gapless));
                ordinal[0] += gapless;
                return gapless == keys.count();
            });
        }
    }

    /** A writer's rows begin where its predecessor's end, so only their last ids need to be given. */
    private String rowsOf(Lineage lineage) {
        List<Long> writers =
                lineage.stretches().stream().map(Lineage.Stretch::writer).toList();
        List<Long> lastIds = lineage.stretches().stream()
                .flatMap(stretch -> IntStream.range(0, shards).mapToObj(shard -> {
                    int count = stretch.ends().get(shard).count();
                    return count == 0 ? 0 : id(shard, count - 1);
                }))
                .toList();
        return """
                FROM hapax.dictionary WHERE guard = '%s' AND (indexOf(CAST('%s', 'Array(Int64)'), writer) AS stretch) > 0
                AND id <= CAST('%s', 'Array(UInt64)')[(stretch - 1) * %d + shard + 1]""".formatted(guard, writers, lastIds, shards);
    }

    private long id(int shard, int ordinal) {
        return Slots.id(Slots.of(shard, ordinal), shards, Slots.DEFAULT_RANGE_SIZE);
    }

    @Override
    public void deleteKeys(Session session) throws IOException {
        backend.http().text(Backend.fenced(Request.of(dropping("dictionary")), session));
    }

    /** A profile may otherwise have it wait for replicas that are down. */
    private String dropping(String table) {
        return "ALTER TABLE hapax.%s DROP PARTITION '%s' SETTINGS max_partition_size_to_drop = 0, alter_sync = 1"
                .formatted(table, guard);
    }

    void delete() throws IOException {
        for (String table : List.of("checkpoints", "dictionary")) {
            backend.catalog().execute(dropping(table));
        }
    }
}
