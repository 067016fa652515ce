package io.hapax.guard.simulation;

import io.hapax.dictionary.Dictionary;
import io.hapax.dictionary.Extent;
import io.hapax.dictionary.Slots;
import io.hapax.guard.Checkpoint;
import io.hapax.guard.Lineage;
import io.hapax.guard.Session;
import io.hapax.guard.Store;
import io.hapax.guard.simulation.ModelServer.DictionaryRow;
import io.hapax.guard.simulation.ReplicationLog.Topic;
import io.hapax.rows.Keys;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** One gateway's way to the model's {@code hapax.dictionary} and {@code hapax.checkpoints}. */
record ModelArchive(Link link) implements Store.Archive {
    @Override
    public Optional<Checkpoint> lastCheckpoint() throws IOException {
        return link.call(
                "last checkpoint",
                server -> server.checkpoints.stream()
                        .reduce((older, newer) -> older.sequence() > newer.sequence() ? older : newer)
                        .map(last -> new Checkpoint(
                                last.sequence(), last.lineage(), last.live().copy(), last.coverage(), last.doubts())));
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
    public void saveKeys(Session session, Dictionary dictionary, List<Extent> from, List<Extent> to)
            throws IOException {
        if (from.equals(to)) {
            return;
        }
        var rows = new ArrayList<DictionaryRow>();
        for (int shard = 0; shard < to.size(); shard++) {
            for (int ordinal = from.get(shard).count(); ordinal < to.get(shard).count(); ordinal++) {
                String key = HexFormat.of().formatHex(dictionary.key(Slots.of(shard, ordinal)));
                rows.add(new DictionaryRow(session.owner().writer(), shard, ordinal, key));
            }
        }
        link.call("save keys", server -> {
            server.enter(session);
            server.write(Topic.DICTIONARY, replica -> replica.dictionary.addAll(rows));
            return rows.size();
        });
    }

    @Override
    public void deleteKeys(Session session) throws IOException {
        link.call("delete keys", server -> {
            server.enter(session);
            return server.dictionary.removeIf(any -> true);
        });
    }

    @Override
    public long countKeys(Lineage lineage) throws IOException {
        return link.call("count keys", server -> rowsOf(server, lineage).count());
    }

    @Override
    public void readKeys(Lineage lineage, int shard, int from, KeySink sink) throws IOException {
        List<DictionaryRow> rows = link.call(
                "read keys",
                server -> rowsOf(server, lineage)
                        .filter(row -> row.shard() == shard && row.ordinal() >= from)
                        .sorted(Comparator.comparingInt(DictionaryRow::ordinal))
                        .toList());
        var gapless = new ArrayList<byte[]>();
        while (gapless.size() < rows.size() && rows.get(gapless.size()).ordinal() == from + gapless.size()) {
            gapless.add(HexFormat.of().parseHex(rows.get(gapless.size()).key()));
        }
        link.stream(gapless, chunk -> sink.accept(Keys.of(chunk.toArray(byte[][]::new))));
    }

    private static Stream<DictionaryRow> rowsOf(ModelServer server, Lineage lineage) {
        return server.dictionary.stream()
                .filter(row -> lineage.stretches().stream()
                        .anyMatch(stretch -> stretch.writer() == row.writer()
                                && row.ordinal()
                                        < stretch.ends().get(row.shard()).count()));
    }
}
