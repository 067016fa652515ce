package io.hapax.simulation;

import io.hapax.parts.Definition;
import io.hapax.parts.InactiveParts;
import io.hapax.parts.PartFilter;
import io.hapax.protocol.Commit;
import io.hapax.protocol.Session;
import io.hapax.rows.Keys;
import io.hapax.upsert.UpsertBackend;
import io.hapax.upsert.UpsertBackend.Kind;
import io.hapax.upsert.merge.Change;
import io.hapax.upsert.merge.UpsertSchema;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.LongUnaryOperator;
import java.util.stream.IntStream;

/**
 * A primary-key table's storage inside ClickHouse. The {@link ModelTable} holds its parts, and this gives their rows the
 * storage's columns. It tells the {@link MergeModel} of rows once they are there to stay.
 */
final class ModelStorage implements InsertListener {
    /** A row of the storage. The table's own columns are all 64-bit numbers. */
    record Stored(Kind kind, Change change, int bucket, long offset, long position, String event, List<Long> values) {
        long key() {
            return values.get(0);
        }

        String partition() {
            return values.get(1).toString();
        }
    }

    Runnable beforeSending = () -> {};

    private final World world;
    private final UpsertSchema rules;
    private final Site site;
    private final MergeModel model;

    /** By {@link Row#id}. */
    private final List<Stored> columns = new ArrayList<>();

    private final Map<String, SentCommit> commits = new HashMap<>();
    private final List<List<Row>> awaitingQuorum = new ArrayList<>();

    /** A commit lands again if its token has left the window. */
    private final Set<Row> reported = new HashSet<>();

    ModelStorage(World world, UpsertSchema rules, Site site, MergeModel model) {
        this.world = world;
        this.rules = rules;
        this.site = site;
        this.model = model;
        site.table().mergeRule = this::replace;
        site.table().fixedDefinition = Optional.of(new Definition(
                "storage", rules.schema(rules.declaration.key(), ZoneOffset.UTC), List.of(), false, true, List.of()));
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

    private Stored columnsOf(StoredRow row) {
        return columns.get(row.row().id());
    }

    private List<Stored> rowsOn(ModelServer server) {
        return server.shown().visibleRows().map(this::columnsOf).toList();
    }

    /** The rows that FINAL shows. */
    static List<Stored> latest(List<Stored> rows) {
        var latest = new LinkedHashMap<List<Object>, Stored>();
        rows.forEach(row -> latest.merge(
                List.of(row.position, row.key()), row, (one, other) -> one.offset > other.offset ? one : other));
        return List.copyOf(latest.values());
    }

    /** A row is not replaced by one that may yet be lost with its replica. */
    private List<StoredRow> replace(List<StoredRow> rows) {
        if (site.keeper().isPresent() && !rows.stream().allMatch(row -> isOnTwoReplicas(row.row()))) {
            return rows;
        }
        var kept = new HashSet<>(latest(rows.stream().map(this::columnsOf).toList()));
        return rows.stream().filter(row -> kept.remove(columnsOf(row))).toList();
    }

    private boolean isOnTwoReplicas(Row row) {
        List<ModelServer> replicas = site.keeper().orElseThrow().replicas;
        return replicas.stream()
                        .filter(replica -> replica.shown()
                                .visibleRows()
                                .anyMatch(held -> held.row().equals(row)))
                        .count()
                >= Math.min(2, replicas.size());
    }

    @Override
    @SuppressWarnings("EnumOrdinal") // The ordinals are the stored format.
    public List<Row> rowsOf(Commit.Payload payload) {
        ByteBuffer in = ByteBuffer.wrap(SentCommit.bytesOf(payload)).order(ByteOrder.LITTLE_ENDIAN);
        var rows = new ArrayList<Row>();
        while (in.hasRemaining()) {
            var row = new Stored(
                    Kind.values()[in.get()],
                    Change.values()[in.get()],
                    in.getShort(),
                    in.getLong(),
                    in.getLong(),
                    hex(in),
                    decode(in, rules.layout.size()));
            rows.add(new Row(columns.size(), (int) row.key(), Integer.parseInt(row.partition()), 0, Row.Flaw.NONE));
            columns.add(row);
        }
        return rows;
    }

    @Override
    public SentCommit sending(Commit commit, LongUnaryOperator readUpTo) {
        beforeSending.run();
        List<Row> rows = rowsOf(commit.payload());
        SentCommit first =
                commits.computeIfAbsent(commit.token(), token -> new SentCommit(token, rows, readUpTo, new BitSet()));
        world.check(columnsOf(first.rows()).equals(columnsOf(rows)), "The token of %s was used again", first.rows());
        return first;
    }

    private List<Stored> columnsOf(List<Row> rows) {
        return rows.stream().map(row -> columns.get(row.id())).toList();
    }

    @Override
    public void landed(ModelTable table, SentCommit commit, List<Row> rows) {
        shown(table, commit, rows);
        if (world.scenario.quorum()) {
            awaitingQuorum.add(rows);
        } else {
            report(rows);
        }
    }

    /** To be called between any two steps. */
    void observe() {
        for (List<Row> rows : List.copyOf(awaitingQuorum)) {
            if (isOnTwoReplicas(rows.get(0))) {
                awaitingQuorum.remove(rows);
                report(rows);
            }
        }
    }

    private void report(List<Row> rows) {
        if (reported.addAll(rows)) {
            world.timeline.note("stored: %s", columnsOf(rows));
            model.landed(columnsOf(rows));
        }
    }

    /** Anyone who queries that replica sees the ids. */
    @Override
    public void shown(ModelTable table, SentCommit commit, List<Row> rows) {
        if (world.scenario.quorum() && rules.idColumn != UpsertSchema.NO_COLUMN) {
            columnsOf(rows).stream()
                    .filter(row -> row.kind == Kind.CHANGE)
                    .forEach(row -> model.glimpsed(row.key(), row.values.get(rules.idColumn)));
        }
    }

    @Override
    public void lostByServer(List<StoredRow> rows) {
        List<Row> lost = rows.stream().map(StoredRow::row).toList();
        awaitingQuorum.removeIf(lost::containsAll);
        if (!world.scenario.quorum() && !lost.isEmpty()) {
            lost.forEach(reported::remove);
            model.lost(site.table().visibleRows().map(this::columnsOf).toList());
        }
    }

    @Override
    public void archiveDamaged(boolean noCheckpointLeft) {
        // The storage alone says what the table holds.
    }

    private static String hex(ByteBuffer in) {
        var string = new byte[in.get()];
        in.get(string);
        return HexFormat.of().formatHex(string);
    }

    /** One gateway's way to it. What only a guarded table needs is left to that table's model. */
    final class Access extends ModelTableStore implements UpsertBackend {
        Access(Link link) {
            super(link, ModelStorage.this);
        }

        /** The protocol must also do without them. */
        @Override
        public InactiveParts inactiveSince(long time, boolean withHashes) {
            return InactiveParts.NONE;
        }

        @Override
        public void readRows(Keys keys, Sink<UpsertBackend.StoredRow> sink) throws IOException {
            List<Long> wanted = IntStream.range(0, keys.count())
                    .mapToObj(i -> decode(ByteBuffer.wrap(keys.get(i)), 1).get(0))
                    .toList();
            stream(
                    link.call(
                            "read rows",
                            server -> latest(rowsOn(server)).stream()
                                    .filter(row -> row.kind == Kind.ROW && wanted.contains(row.key()))
                                    .map(row -> new UpsertBackend.StoredRow(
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
                            server -> latest(server.shown()
                                            .selected(parts)
                                            .flatMap(ModelPart::visibleRows)
                                            .map(ModelStorage.this::columnsOf)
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
                            server -> latest(rowsOn(server)).stream()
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
                    server -> latest(rowsOn(server)).stream()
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
                    server -> rowsOn(server).stream()
                            .filter(row -> row.kind == Kind.EVENT)
                            .mapToLong(row -> row.position - EVENTS_POSITION + 1)
                            .max()
                            .orElse(0));
        }

        @Override
        public List<Partition> partitions(Map<String, String> values) throws IOException {
            return link.call(
                    "partitions",
                    server -> rowsOn(server).stream()
                            .map(Stored::partition)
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
        public void dropPartition(Session session, String id) {
            throw new UnsupportedOperationException("The simulation drops partitions only behind the gateway's back");
        }

        @Override
        public void truncate(Session session) {
            throw new UnsupportedOperationException("The simulation does not truncate");
        }
    }
}
