package io.hapax.simulation;

import io.hapax.dictionary.BucketEnd;
import io.hapax.dictionary.KeyDictionary;
import io.hapax.dictionary.KeyIds;
import io.hapax.protocol.Checkpoint;
import io.hapax.protocol.CheckpointStore;
import io.hapax.protocol.DictionaryManifest;
import io.hapax.protocol.Session;
import io.hapax.rows.Keys;
import io.hapax.simulation.ModelServer.DictionaryRow;
import io.hapax.simulation.ReplicationLog.Topic;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.function.LongConsumer;
import java.util.stream.Stream;

/** One gateway's way to the model's {@code hapax.dictionary} and {@code hapax.checkpoints}. */
record ModelArchive(Link link, LongConsumer onResume) implements CheckpointStore {

    @Override
    public Optional<Checkpoint> last() throws IOException {
        var found = new ArrayList<Checkpoint>();
        link.call(
                "last checkpoint",
                server -> server.checkpoints.stream()
                        .reduce((older, newer) -> older.sequence() > newer.sequence() ? older : newer)
                        .filter(found::add)
                        .map(Checkpoint::sequence));
        onResume.accept(found.stream()
                .mapToLong(last -> last.synced().clock().time())
                .max()
                .orElse(0));
        return found.stream().findFirst();
    }

    @Override
    public void save(Session session, Checkpoint checkpoint) throws IOException {
        link.call("save checkpoint", server -> {
            server.enter(session);
            server.write(Topic.CHECKPOINTS, replica -> replica.checkpoints.add(checkpoint));
            return checkpoint.sequence();
        });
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
        var rows = new ArrayList<DictionaryRow>();
        for (int bucket = 0; bucket < to.size(); bucket++) {
            for (int ordinal = from.get(bucket).count();
                    ordinal < to.get(bucket).count();
                    ordinal++) {
                String key = HexFormat.of().formatHex(dictionary.key(KeyIds.of(bucket, ordinal)));
                rows.add(new DictionaryRow(segment, writer, bucket, ordinal, key));
            }
        }
        return link.call("save keys", server -> {
            server.enter(session);
            link.world.check(
                    rows.stream().noneMatch(server.dictionary::contains), "A writer stores a key twice: %s", rows);
            server.write(Topic.DICTIONARY, replica -> replica.dictionary.addAll(rows));
            return rows.size();
        });
    }

    @Override
    public void deleteKeysBefore(Session session, int segment) throws IOException {
        link.call("delete keys", server -> {
            server.enter(session);
            server.write(Topic.DICTIONARY, replica -> replica.dictionary.removeIf(row -> row.segment() < segment));
            return segment;
        });
    }

    @Override
    public long countRows(int segment, DictionaryManifest manifest) throws IOException {
        return link.call(
                "count keys", server -> rowsOf(server, segment, manifest).count());
    }

    @Override
    public void readKeys(int segment, DictionaryManifest manifest, int bucket, int from, KeySink sink)
            throws IOException {
        List<DictionaryRow> rows = link.call(
                "read keys",
                server -> rowsOf(server, segment, manifest)
                        .filter(row -> row.shard() == bucket && row.ordinal() >= from)
                        .sorted(Comparator.comparingInt(DictionaryRow::ordinal))
                        .toList());
        var gapless = new ArrayList<byte[]>();
        while (gapless.size() < rows.size() && rows.get(gapless.size()).ordinal() == from + gapless.size()) {
            gapless.add(HexFormat.of().parseHex(rows.get(gapless.size()).key()));
        }
        link.stream(gapless, chunk -> sink.accept(Keys.of(chunk.toArray(byte[][]::new))));
    }

    private static Stream<DictionaryRow> rowsOf(ModelServer server, int segment, DictionaryManifest manifest) {
        return server.dictionary.stream()
                .filter(row -> row.segment() == segment
                        && manifest.ranges().stream()
                                .anyMatch(range -> range.writer() == row.writer()
                                        && row.ordinal()
                                                < range.ends().get(row.shard()).count()));
    }
}
