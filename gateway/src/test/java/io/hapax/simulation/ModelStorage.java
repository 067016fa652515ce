package io.hapax.simulation;

import io.hapax.api.RefusedException;
import io.hapax.api.UnavailableException;
import io.hapax.parts.Definition;
import io.hapax.parts.InactiveParts;
import io.hapax.parts.Part;
import io.hapax.parts.PartFilter;
import io.hapax.parts.PartList;
import io.hapax.parts.TableSnapshot;
import io.hapax.protocol.Commit;
import io.hapax.protocol.Outcome;
import io.hapax.protocol.Session;
import io.hapax.rows.Keys;
import io.hapax.upsert.UpsertBackend;
import io.hapax.upsert.UpsertBackend.Kind;
import io.hapax.upsert.merge.Change;
import io.hapax.upsert.merge.UpsertSchema;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.ZoneOffset;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Deque;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.IntStream;

/** A primary-key table's storage inside ClickHouse. A commit lands one partition at a time, and merges replace rows. */
final class ModelStorage {
    /** A row of the storage. The table's own columns are all 64-bit numbers. */
    record Stored(Kind kind, Change change, int bucket, long offset, long position, String event, List<Long> values) {
        long key() {
            return values.get(0);
        }

        String partition() {
            return values.get(1).toString();
        }
    }

    private record Piece(String partition, long firstBlock, long lastBlock, int level, List<Stored> rows) {
        Part listed() {
            String name = partition + "_" + firstBlock + "_" + lastBlock + "_" + level;
            return new Part(
                    name,
                    partition,
                    firstBlock,
                    lastBlock,
                    firstBlock,
                    rows.size(),
                    "" + rows.hashCode(),
                    0,
                    0,
                    false,
                    0);
        }
    }

    private final World world;
    private final UpsertSchema rules;
    private final Consumer<List<Stored>> onLanding;
    private final List<Piece> pieces = new ArrayList<>();
    private long lastBlock;

    ModelStorage(World world, UpsertSchema rules, Consumer<List<Stored>> onLanding) {
        this.world = world;
        this.rules = rules;
        this.onLanding = onLanding;
    }

    static byte[] encode(List<Long> values, int notNull) {
        ByteBuffer bytes = ByteBuffer.allocate(9 * values.size()).order(ByteOrder.LITTLE_ENDIAN);
        for (int column = 0; column < values.size(); column++) {
            if (column >= notNull) {
                bytes.put((byte) (values.get(column) == null ? 1 : 0));
            }
            Optional.ofNullable(values.get(column)).ifPresent(bytes::putLong);
        }
        return Arrays.copyOf(bytes.array(), bytes.position());
    }

    static List<Long> decode(ByteBuffer bytes, int columns) {
        bytes.order(ByteOrder.LITTLE_ENDIAN);
        return IntStream.range(0, columns)
                .mapToObj(column -> column < 2 || bytes.get() == 0 ? (Long) bytes.getLong() : null)
                .toList();
    }

    List<Part> parts() {
        return pieces.stream().map(Piece::listed).toList();
    }

    List<Stored> all() {
        return pieces.stream().flatMap(piece -> piece.rows.stream()).toList();
    }

    /** The rows that FINAL shows. */
    static List<Stored> latest(List<Stored> rows) {
        var latest = new LinkedHashMap<List<Object>, Stored>();
        rows.forEach(row -> latest.merge(
                List.of(row.position, row.key()), row, (one, other) -> one.offset > other.offset ? one : other));
        return List.copyOf(latest.values());
    }

    void mergeSome() {
        if (!pieces.isEmpty()) {
            String partition = world.dice.pick(pieces).partition;
            List<Piece> sources = pieces.stream()
                    .filter(piece -> piece.partition.equals(partition))
                    .toList();
            pieces.removeAll(sources);
            List<Stored> rows = latest(
                    sources.stream().flatMap(piece -> piece.rows.stream()).toList());
            pieces.add(new Piece(
                    partition,
                    sources.get(0).firstBlock,
                    sources.get(sources.size() - 1).lastBlock,
                    1 + sources.stream().mapToInt(Piece::level).max().orElseThrow(),
                    rows));
        }
    }

    private Outcome refusal() {
        return new Outcome.Refused(new RefusedException(241, 500, "Memory limit exceeded"));
    }

    private void land(Deque<List<Stored>> partitions, RunningStatement<Outcome> statement) {
        if (world.strikes(Fault.PARTIAL_LANDING, 0.08)) {
            statement.finish(refusal());
        } else if (partitions.isEmpty()) {
            statement.finish(new Outcome.Stored());
        } else {
            List<Stored> rows = partitions.remove();
            pieces.add(new Piece(rows.get(0).partition(), ++lastBlock, lastBlock, 0, rows));
            world.timeline.note("block %d takes %s", lastBlock, rows);
            onLanding.accept(rows);
            statement.then(() -> land(partitions, statement));
        }
    }

    @SuppressWarnings("EnumOrdinal") // The ordinals are the stored format.
    private Deque<List<Stored>> parse(Commit commit) throws IOException {
        var body = new ByteArrayOutputStream();
        commit.payload().writeTo(body);
        ByteBuffer in = ByteBuffer.wrap(body.toByteArray()).order(ByteOrder.LITTLE_ENDIAN);
        var byPartition = new TreeMap<String, List<Stored>>();
        while (in.hasRemaining()) {
            var row = new Stored(
                    Kind.values()[in.get()],
                    Change.values()[in.get()],
                    in.getShort(),
                    in.getLong(),
                    in.getLong(),
                    hex(in),
                    decode(in, rules.layout.size()));
            byPartition
                    .computeIfAbsent(row.partition(), any -> new ArrayList<>())
                    .add(row);
        }
        return new ArrayDeque<>(byPartition.values());
    }

    private static String hex(ByteBuffer in) {
        var string = new byte[in.get()];
        in.get(string);
        return HexFormat.of().formatHex(string);
    }

    /** One gateway's way to it. What only a guarded table needs is left to that table's model. */
    final class Access extends ModelTableStore implements UpsertBackend {
        Access(Link link, Promises promises) {
            super(link, promises);
        }

        @Override
        public TableSnapshot snapshot(Session session) throws IOException {
            return link.call("snapshot", server -> {
                server.enter(session);
                var definition = new Definition(
                        "storage",
                        rules.schema(rules.declaration.key(), ZoneOffset.UTC),
                        List.of(),
                        false,
                        true,
                        List.of());
                return new TableSnapshot(definition, new PartList(parts(), false), List.of(), Map.of(), server.clock());
            });
        }

        /** The protocol must also do without them. */
        @Override
        public InactiveParts inactiveSince(long time, boolean withHashes) {
            return InactiveParts.NONE;
        }

        @Override
        public Outcome insert(Session session, Commit commit) {
            try {
                Deque<List<Stored>> partitions = parse(commit);
                return link.callSlow("insert", server -> {
                    if (!server.admits(session)) {
                        return CompletableFuture.completedFuture(new Outcome.Fenced());
                    }
                    var statement = new RunningStatement<Outcome>(world, server, session);
                    statement.then(() -> land(partitions, statement));
                    return statement.reply;
                });
            } catch (IOException failure) {
                return new Outcome.InDoubt(new UnavailableException("The insert went unanswered", failure));
            }
        }

        @Override
        public void readRows(Keys keys, Sink<StoredRow> sink) throws IOException {
            List<Long> wanted = IntStream.range(0, keys.count())
                    .mapToObj(i -> decode(ByteBuffer.wrap(keys.get(i)), 1).get(0))
                    .toList();
            stream(
                    link.call(
                            "read rows",
                            server -> latest(all()).stream()
                                    .filter(row -> row.kind == Kind.ROW && wanted.contains(row.key()))
                                    .map(row -> new StoredRow(
                                            row.change != Change.DELETE,
                                            HexFormat.of().parseHex(row.event),
                                            encode(row.values, 2)))
                                    .toList()),
                    sink);
        }

        @Override
        public void readEntries(List<Long> fromOffsets, PartFilter parts, Sink<Entry> sink) throws IOException {
            stream(
                    link.call(
                            "read entries from " + fromOffsets,
                            server -> latest(pieces.stream()
                                            .filter(piece -> parts.selects(piece.listed()))
                                            .flatMap(piece -> piece.rows.stream())
                                            .filter(row -> row.kind != Kind.CHANGE
                                                    && row.offset >= fromOffsets.get(row.bucket))
                                            .toList())
                                    .stream()
                                    .map(this::entry)
                                    .sorted(Comparator.comparingLong(Entry::id))
                                    .toList()),
                    sink);
        }

        @Override
        public void readEntries(String partitionId, Sink<Entry> sink) throws IOException {
            stream(
                    link.call(
                            "read entries of " + partitionId,
                            server -> latest(all()).stream()
                                    .filter(row -> row.kind != Kind.CHANGE
                                            && row.partition().equals(partitionId))
                                    .map(this::entry)
                                    .sorted(Comparator.comparingLong(Entry::id))
                                    .toList()),
                    sink);
        }

        @Override
        public long countLive() throws IOException {
            return link.call(
                    "count live",
                    server -> latest(all()).stream()
                            .filter(row -> row.kind != Kind.CHANGE && row.change != Change.DELETE)
                            .count());
        }

        private Entry entry(Stored row) {
            boolean isEvent = row.kind == Kind.EVENT;
            long id = isEvent || rules.idColumn == UpsertSchema.NO_COLUMN ? 0 : row.values.get(rules.idColumn);
            byte[] key = isEvent ? HexFormat.of().parseHex(row.event) : encode(row.values.subList(0, 2), 2);
            return new Entry(row.kind, row.change, row.bucket, row.offset, id, !isEvent && !row.event.isEmpty(), key);
        }

        private <T> void stream(List<T> answer, Sink<T> sink) throws IOException {
            link.stream(answer, chunk -> {
                for (T item : chunk) {
                    sink.accept(item);
                }
            });
        }

        @Override
        public Map<String, String> commitSettings() {
            return Map.of();
        }

        @Override
        public boolean hasView() throws IOException {
            return link.call("show view", server -> true);
        }

        @Override
        public long nextEventNumber() throws IOException {
            return link.call(
                    "next event number",
                    server -> all().stream()
                            .filter(row -> row.kind == Kind.EVENT)
                            .mapToLong(row -> row.position - EVENTS_POSITION + 1)
                            .max()
                            .orElse(0));
        }

        @Override
        public List<Partition> partitions(Map<String, String> values) throws IOException {
            return link.call(
                    "partitions",
                    server -> pieces.stream()
                            .map(Piece::partition)
                            .distinct()
                            .map(id -> new Partition(id, List.of(id)))
                            .toList());
        }

        @Override
        public void addPartition(Session session, Map<String, String> values) {
            throw new UnsupportedOperationException("The simulation adds no partitions");
        }

        @Override
        public void purgeErased(Keys keys) {
            throw new UnsupportedOperationException("The simulation erases no keys");
        }

        @Override
        public void dropPartition(Session session, String id) throws IOException {
            link.call("drop partition", server -> {
                server.enter(session);
                return drop(id::equals);
            });
        }

        @Override
        public void truncate(Session session) throws IOException {
            link.call("truncate", server -> {
                server.enter(session);
                return drop(any -> true);
            });
        }
    }

    boolean drop(Predicate<String> partitions) {
        return pieces.removeIf(piece -> partitions.test(piece.partition));
    }

    /** What a loss of power does to a table that is not synced. */
    void loseNewestParts(int blocks) {
        pieces.removeIf(piece -> piece.lastBlock > lastBlock - blocks);
        lastBlock = pieces.stream().mapToLong(Piece::lastBlock).max().orElse(0);
    }
}
