package io.hapax.simulation;

import io.hapax.api.StoppedException;
import io.hapax.api.UnavailableException;
import io.hapax.parts.InactiveParts;
import io.hapax.parts.Mutation;
import io.hapax.parts.Part;
import io.hapax.parts.PartFilter;
import io.hapax.parts.PartList;
import io.hapax.parts.TableSnapshot;
import io.hapax.protocol.Commit;
import io.hapax.protocol.Outcome;
import io.hapax.protocol.Session;
import io.hapax.protocol.TableBackend;
import io.hapax.rows.Batch;
import io.hapax.rows.Keys;
import io.hapax.simulation.ReplicationLog.Topic;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.net.ConnectException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;

/** One gateway's way to the model's table. */
class ModelTableStore implements TableBackend {
    private static final Duration COMMIT_TIMEOUT = Duration.ofSeconds(10);

    final Link link;
    private final World world;
    private final InsertListener listener;

    /** The tick of each snapshot. */
    private final IdentityHashMap<TableSnapshot, Long> takenAt = new IdentityHashMap<>();

    /** By the tick at which a read ended, the tick up to which rows have been read. */
    private final TreeMap<Long, Long> readUpTo = new TreeMap<>(Map.of(0L, 0L));

    private TableSnapshot last;

    private record Found(int key, Origin origin) {}

    ModelTableStore(Link link, InsertListener listener) {
        this.world = link.world;
        this.link = link;
        this.listener = listener;
    }

    @Override
    public TableSnapshot snapshot(Session session) throws IOException {
        ReplicationLog.Synced synced = synchronize(link);
        link.call("snapshot", server -> {
                    server.enter(session);
                    ModelTable table = server.table;
                    if (table == null) {
                        throw new StoppedException("The table does not exist");
                    }
                    ShownParts shown = server.shown();
                    PartList parts = last == null || world.keeps(Safeguard.SNAPSHOT) ? shown.listed() : last.parts();
                    List<Mutation> mutations = table.mutations(shown).stream()
                            .filter(mutation -> mutation.done() || world.keeps(Safeguard.MUTATIONS))
                            .toList();
                    var snapshot = new TableSnapshot(
                            table.definition(),
                            parts.replicated() && !table.views.isEmpty() && world.keeps(Safeguard.PARTITION_DROPS)
                                    ? new PartList(parts.all(), true, table.partitionDrops)
                                    : parts,
                            mutations,
                            table.patchEffects(),
                            server.clock(),
                            synced.unfetched().stream().findFirst());
                    takenAt.put(
                            snapshot,
                            Math.min(synced.unfetched().isEmpty() ? synced.tick() : 0, world.timeline.tick()));
                    return new Taken(snapshot);
                })
                .keepIn(this);
        return last;
    }

    /** Keeps the trace short. */
    private record Taken(TableSnapshot snapshot) {
        void keepIn(ModelTableStore store) {
            store.last = snapshot;
        }

        @Override
        public String toString() {
            return snapshot.parts().all().stream().map(Part::name).toList()
                    + (snapshot.pendingRemovals().isEmpty() ? "" : ", mutating");
        }
    }

    private ReplicationLog.Synced synchronize(Link way) throws IOException {
        return way.target.keeper != null && world.keeps(Safeguard.SYNC)
                ? way.syncWithLive(Topic.TABLE)
                : new ReplicationLog.Synced(Long.MAX_VALUE, new TreeSet<>());
    }

    @Override
    public InactiveParts inactiveSince(long time, boolean withHashes) throws IOException {
        var parts = new ArrayList<Part>();
        link.call("inactive parts", server -> {
            server.existingTable();
            List<Part> listed =
                    world.keeps(Safeguard.INACTIVE_PARTS) ? server.shown().inactiveSince(time) : List.of();
            listed.forEach(part -> parts.add(withHashes ? part : withoutHash(part)));
            return listed.stream().map(Part::name).toList();
        });
        return new InactiveParts(List.copyOf(parts), parts.size());
    }

    private static Part withoutHash(Part part) {
        return new Part(
                part.name(),
                part.partition(),
                part.minBlock(),
                part.maxBlock(),
                part.version(),
                part.rows(),
                part.name(),
                part.firstExpiry(),
                part.lastExpiry(),
                false,
                0);
    }

    @Override
    public Map<String, Long> blockCounters() throws IOException {
        return link.call("block counters", server -> {
            server.requireKeeper();
            return world.keeps(Safeguard.BLOCK_COUNTERS) ? new TreeMap<>(server.existingTable().lastBlocks) : Map.of();
        });
    }

    @Override
    public Outcome insert(Session session, Commit commit) {
        SentCommit sent =
                listener.sending(commit, tick -> readUpTo.floorEntry(tick).getValue());
        Optional<Duration> expiry = Optional.of(COMMIT_TIMEOUT).filter(any -> world.scenario.quorum());
        // The rows leave only once the time limit has started.
        long deadline =
                expiry.map(time -> world.timeline.nanos() + time.toNanos()).orElse(Long.MAX_VALUE);
        try {
            return link.callSlow("insert", server -> {
                if (!server.admits(session)) {
                    return CompletableFuture.completedFuture(new Outcome.Fenced());
                }
                var statement = new RunningStatement<Outcome>(world, server, session);
                new ModelInsert(world, server, listener, statement, sent)
                        .until(deadline)
                        .start(commit.scannedUnder());
                return statement.reply;
            });
        } catch (ConnectException unsent) {
            return new Outcome.Fenced();
        } catch (IOException failure) {
            return new Outcome.InDoubt(new UnavailableException("The insert went unanswered", failure), expiry);
        }
    }

    @Override
    public void read(TableSnapshot snapshot, PartFilter parts, KeySink sink) throws IOException {
        TableSchema schema = snapshot.definition().schema();
        PartFilter later = snapshot.parts().later();
        synchronize(link);
        List<Found> rows = link.call(
                "read " + parts.afterBlock(),
                server -> partsOn(server, schema, parts)
                        .flatMap(part ->
                                part.visibleRows().map(row -> new Found(row.key(), originOf(part.listed(), later))))
                        .toList());
        link.stream(
                rows,
                chunk -> sink.accept(
                        Row.encode(chunk.stream().mapToInt(Found::key), schema),
                        chunk.stream().map(Found::origin).toArray(Origin[]::new)));
        readUpTo.put(world.timeline.tick(), Math.max(readUpTo.lastEntry().getValue(), takenAt.get(snapshot)));
    }

    private static Origin originOf(Part part, PartFilter later) {
        long last = later.afterBlock().getOrDefault(part.partition(), PartFilter.BEFORE_FIRST_BLOCK);
        return part.maxBlock() <= last ? Origin.SNAPSHOT : part.minBlock() <= last ? Origin.MIXED : Origin.LATER;
    }

    private static Stream<ModelPart> partsOn(ModelServer server, TableSchema schema, PartFilter parts)
            throws IOException {
        if (!server.existingTable().definition().schema().equals(schema)) {
            throw new IOException("The keys are not of the expected type");
        }
        return server.shown().selected(parts);
    }

    @Override
    public Keys find(TableSchema schema, Keys keys, PartFilter parts, boolean afterMutations) throws IOException {
        List<Integer> wanted = Row.decode(keys);
        var ways = new ArrayList<>(List.of(link));
        var found = new ArrayList<Integer>();
        if (!synchronize(link).unfetched().isEmpty()) {
            for (ModelServer other : List.copyOf(link.target.keeper.replicas)) {
                if (other != link.target && link.isLive(other)) {
                    synchronize(link.to(other));
                    ways.add(link.to(other));
                }
            }
        }
        for (Link way : ways) {
            found.addAll(way.call(
                    "find " + wanted + " in " + parts.afterBlock(),
                    server -> partsOn(server, schema, parts)
                            .flatMap(part -> afterMutations ? server.table.lastingRows(part) : part.visibleRows())
                            .map(StoredRow::key)
                            .filter(wanted::contains)
                            .toList()));
        }
        return world.keeps(Safeguard.LOOKUP) ? Row.encode(found.stream().mapToInt(key -> key), schema) : keys;
    }

    @Override
    public Keys expired(TableSchema schema, Batch batch, BitSet rows) throws IOException {
        List<Row> sent = listener.rowsOf(out -> batch.write(rows, out));
        List<Row> due = link.call(
                "expired",
                server -> sent.stream()
                        .filter(row -> row.isExpiredAt(world.seconds()))
                        .toList());
        return Row.encode(due.stream().mapToInt(Row::key), schema);
    }
}
