package io.hapax.upsert.merge;

import static java.util.stream.Collectors.joining;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.rows.KeysBuilder;
import io.hapax.sql.Sql;
import io.hapax.types.Column;
import io.hapax.types.ColumnType;
import io.hapax.types.TableSchema;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.time.Duration;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** A primary-key table's validated declaration. Columns are referred to by their position in the table. Immutable. */
public final class UpsertSchema {
    public static final int MAX_BUCKETS = 128;
    public static final int NO_COLUMN = -1;
    public static final String REPLICATION_FACTOR = "table.replication.factor";
    public static final int UNREPLICATED = 0;
    private static final int MAX_REPLICAS = 100;
    private static final String LOG_TTL = "table.log.ttl";
    static final String ENGINE = "table.merge-engine";
    static final String DELETE_BEHAVIOR = "table.delete.behavior";
    static final String EVENT_ID = "event-id.field";

    /** The options that ALTER TABLE may change. */
    private static final List<String> ALTERABLE =
            List.of(LOG_TTL, DELETE_BEHAVIOR, REPLICATION_FACTOR, AutoPartitions.RETENTION, AutoPartitions.PRECREATE);

    /** The storage table's own columns, and those of ClickHouse that the gateway reads. */
    private static final Pattern RESERVED = Pattern.compile("_(kind|position|event|change_type|bucket|log_offset"
            + "|commit_timestamp|part|partition_id|block_number|row_exists|hapax.*)");

    public enum Engine {
        LAST_ROW,
        FIRST_ROW,
        VERSIONED,
        AGGREGATION
    }

    enum Deletes {
        ALLOW,
        IGNORE,
        DISABLE
    }

    enum Image {
        FULL,
        WAL
    }

    public final Declaration declaration;
    public final RowLayout layout;
    public final int buckets;
    public final Duration logTtl;
    public final int idColumn;
    public final int idRangeSize;

    /** On how many replicas the rows are to be kept, or {@link #UNREPLICATED}. */
    public final int replicationFactor;

    public final StorageOptions storageOptions;
    public final Optional<AutoPartitions> autoPartitions;

    /** Whether the changelog holds a row as it was before each update. */
    public final boolean logsRowsBeforeUpdates;

    final int[] key;
    private final BitSet inKey = new BitSet();
    final int[] bucketKey;
    final int[] partition;
    final int eventColumn;
    public final Engine engine;
    final Deletes deletes;

    final Merger merger;

    /** The columns under {@code rbm32} or {@code rbm64}. */
    final BitSet unitedColumns = new BitSet();

    /** @throws ClickHouseException naming every broken rule and unknown option */
    public UpsertSchema(Declaration declaration) throws ClickHouseException {
        var options = new Options(declaration.options());
        this.declaration = declaration;
        layout = new RowLayout(declaration.columns());
        checkColumns(options);
        key = positions(options, "the primary key", declaration.key());
        partition = positions(options, "PARTITIONED BY", declaration.partitionedBy());
        options.throwProblems();

        Arrays.stream(key).forEach(inKey::set);
        checkKey(options);
        buckets = options.number("bucket.num", 1, 1, MAX_BUCKETS);
        bucketKey = readBucketKey(options);
        engine = options.choice(ENGINE, Engine.LAST_ROW);
        deletes = options.choice(DELETE_BEHAVIOR, engine == Engine.LAST_ROW ? Deletes.ALLOW : Deletes.DISABLE);
        logsRowsBeforeUpdates = options.choice("table.changelog.image", Image.FULL) == Image.FULL;
        options.require(
                logsRowsBeforeUpdates || engine != Engine.AGGREGATION,
                "option 'table.changelog.image' cannot be 'WAL' under the merge engine aggregation");
        logTtl = options.duration(LOG_TTL, Duration.ofDays(7));
        idColumn = readIdColumn(options);
        idRangeSize = options.number("table.auto-increment.cache-size", 100_000, 1, Integer.MAX_VALUE);
        eventColumn =
                valueColumn(options, EVENT_ID, type -> type.keyProblem().isEmpty(), "of a type that a key may have");
        options.require(eventColumn == NO_COLUMN || eventColumn != idColumn, "the event id cannot be auto-incremented");
        autoPartitions = AutoPartitions.of(options, declaration, layout);
        merger = switch (engine) {
            case LAST_ROW -> Merger.LAST_ROW;
            case FIRST_ROW -> Merger.FIRST_ROW;
            case VERSIONED -> readVersioned(options);
            case AGGREGATION -> new Aggregation(options, layout, this::isValue);
        };
        if (merger instanceof Aggregation aggregation) {
            IntStream.range(0, layout.size()).filter(aggregation::unites).forEach(unitedColumns::set);
        }
        replicationFactor = options.number(REPLICATION_FACTOR, UNREPLICATED, 1, MAX_REPLICAS);
        storageOptions = new StorageOptions(options, declaration);
        ForeignOptions.read(options);
        options.finish();
    }

    private void checkColumns(Options options) {
        var seen = new HashSet<String>();
        for (int column = 0; column < layout.size(); column++) {
            String name = layout.name(column);
            options.require(seen.add(name), "column '" + name + "' is declared twice");
            options.require(!RESERVED.matcher(name).matches(), "the column name '" + name + "' is reserved");
            options.require(
                    layout.isReadable(column), "column '" + name + "' has the unsupported type " + layout.type(column));
        }
        options.require(!declaration.key().isEmpty(), "the table needs a PRIMARY KEY (...) NOT ENFORCED");
    }

    private void checkKey(Options options) {
        for (int column : key) {
            ColumnType type = layout.type(column);
            String name = "key column '" + layout.name(column) + "'";
            options.require(!type.nullable(), name + " cannot be nullable");
            type.keyProblem().ifPresent(problem -> options.require(false, name + " is unsupported: " + problem));
        }
        for (String name : declaration.partitionedBy()) {
            options.require(
                    declaration.key().contains(name), "partition column '" + name + "' must be in the primary key");
        }
    }

    private int[] readBucketKey(Options options) {
        List<String> allowed = declaration.unpartitionedKey();
        options.require(!allowed.isEmpty(), "the primary key needs a column that is not a partition column");
        List<String> names = options.names("bucket.key");
        options.require(
                allowed.containsAll(names),
                "option 'bucket.key' may name only key columns that are not partition columns: " + allowed);
        return positions(options, "option 'bucket.key'", names.isEmpty() ? allowed : names);
    }

    private int readIdColumn(Options options) {
        int column = valueColumn(options, "auto-increment.fields", UpsertSchema::holdsIds, "INT or BIGINT");
        options.require(
                column == NO_COLUMN || mergesColumns(),
                "option 'auto-increment.fields' cannot be used under the merge engine " + Options.spell(engine));
        return column;
    }

    private static boolean holdsIds(ColumnType type) {
        return type.plain().name().matches("U?Int(32|64)");
    }

    private Merger readVersioned(Options options) {
        String option = ENGINE + ".versioned.ver-column";
        int column = valueColumn(
                options,
                option,
                type -> holdsIds(type) || type.plain().name().startsWith("DateTime"),
                "INT, BIGINT, TIMESTAMP or TIMESTAMP_LTZ");
        options.require(
                options.text(option).isPresent(), "the merge engine versioned needs the option '" + option + "'");
        return column == NO_COLUMN ? Merger.LAST_ROW : Merger.versioned(column, layout.type(column));
    }

    /** The one column outside the key that the option names. */
    private int valueColumn(Options options, String option, Predicate<ColumnType> fits, String fitting) {
        return options.parsed(
                option,
                NO_COLUMN,
                "one column outside the key that is " + fitting,
                name -> Optional.of(declaration.names().indexOf(name))
                        .filter(column -> column >= 0 && !isKey(column) && fits.test(layout.type(column))));
    }

    private int[] positions(Options options, String where, List<String> names) {
        options.require(new HashSet<>(names).size() == names.size(), where + " names a column twice");
        for (String name : names) {
            options.require(declaration.names().contains(name), where + " names the unknown column '" + name + "'");
        }
        return names.stream().mapToInt(declaration.names()::indexOf).toArray();
    }

    boolean isKey(int column) {
        return inKey.get(column);
    }

    /** Whether writes may change the column, which is neither in the key nor auto-incremented. */
    boolean isValue(int column) {
        return !isKey(column) && column != idColumn;
    }

    /** Whether the engine takes partial writes. The others keep or drop a row as a whole. */
    boolean mergesColumns() {
        return engine == Engine.LAST_ROW || engine == Engine.AGGREGATION;
    }

    /** This schema with one more column, whose own options may be given. */
    public UpsertSchema withColumn(Declaration.Field column, Map<String, String> own) throws ClickHouseException {
        var options = new HashMap<>(declaration.options());
        options.putAll(own);
        var next = new UpsertSchema(declaration.with(
                Stream.concat(declaration.columns().stream(), Stream.of(column)).toList(), options));
        if (!next.layout.mayBeBlank(layout.size())) {
            throw ErrorCode.BAD_ARGUMENTS.because("the new column '" + column.name() + "' must be nullable");
        }
        requireAlterable(own.keySet(), option -> option.startsWith("fields." + column.name() + "."));
        return next;
    }

    public UpsertSchema withOptions(Map<String, String> set, List<String> reset) throws ClickHouseException {
        Predicate<String> alterable =
                option -> ALTERABLE.contains(option) || StorageOptions.isOne(option) || ForeignOptions.isOne(option);
        requireAlterable(set.keySet(), alterable);
        requireAlterable(reset, alterable.and(option -> !option.equals(REPLICATION_FACTOR)));
        var options = new HashMap<>(declaration.options());
        options.putAll(set);
        reset.forEach(options::remove);
        return new UpsertSchema(declaration.with(declaration.columns(), options));
    }

    private static void requireAlterable(Collection<String> options, Predicate<String> alterable)
            throws ClickHouseException {
        for (String option : options) {
            if (!alterable.test(option)) {
                throw ErrorCode.BAD_ARGUMENTS.because("option '" + option
                        + "' is unknown, or fixed at creation; ALTER TABLE SET changes " + ALTERABLE);
            }
        }
    }

    public ColumnType typeOf(String column) {
        return layout.type(declaration.names().indexOf(column));
    }

    /** Those columns with their types, as SQL. */
    public String structure(List<String> columns) {
        return columns.stream()
                .map(column -> Sql.identifier(column) + " " + typeOf(column))
                .collect(joining(", "));
    }

    /** The column in which an insert marks its deletes. */
    public String deleteFlag() {
        return declaration.names().contains("_deleted") ? Write.DELETED : "_deleted";
    }

    /** The columns that an insert without a list supplies. */
    public List<String> writable() {
        return IntStream.range(0, layout.size())
                .filter(column -> column != idColumn)
                .mapToObj(layout::name)
                .toList();
    }

    /** The columns of a prefix lookup: the bucket key, if the key starts with it, and the partition columns. */
    public Optional<List<String>> prefix() {
        List<String> unpartitioned = declaration.unpartitionedKey();
        List<String> bucketNames =
                Arrays.stream(bucketKey).mapToObj(layout::name).toList();
        var prefix = new ArrayList<>(bucketNames);
        prefix.addAll(declaration.partitionedBy());
        return Optional.<List<String>>of(prefix)
                .filter(any -> bucketNames.size() < unpartitioned.size()
                        && unpartitioned.subList(0, bucketNames.size()).equals(bucketNames));
    }

    /** Whether a row that is sent again is aggregated again. */
    public boolean foldsReplaysAgain() {
        return engine == Engine.AGGREGATION && eventColumn == NO_COLUMN;
    }

    /** Whether rows are worth caching as they are written, because the next write of their key will need them. */
    public boolean writesReadRows() {
        return engine != Engine.FIRST_ROW
                && layout.size() > key.length + (idColumn == NO_COLUMN ? 0 : 1)
                && (engine != Engine.LAST_ROW || logsRowsBeforeUpdates || idColumn != NO_COLUMN);
    }

    /** The table for a scanner that is to find those columns. */
    public TableSchema schema(List<String> found, ZoneId serverZone) {
        return new TableSchema(
                declaration.columns().stream()
                        .map(column -> Column.ordinary(column.name(), column.type()))
                        .toList(),
                found,
                serverZone);
    }

    /** The key of a whole row. */
    public byte[] keyOf(byte[] row) {
        var keys = new KeysBuilder();
        layout.newRow().read(row).put(key, keys);
        return keys.build().get(0);
    }

    /** The columns whose values a deleted row gives up. It keeps its key and its auto-increment id. */
    public List<Declaration.Field> valueColumns() {
        return IntStream.range(0, layout.size())
                .filter(this::isValue)
                .mapToObj(declaration.columns()::get)
                .toList();
    }

    /** The whole row with its {@link #valueColumns} blank. */
    public byte[] tombstoneOf(byte[] row) {
        return ByteBufUtil.getBytes(
                layout.newRow().read(row).copyOnly(column -> !isValue(column), Unpooled.buffer(32)));
    }

    /** Bytes that differ for each number and equal no real key, since they are a whole key with more appended. */
    public byte[] fillerKey(int number) {
        ByteBuf out = Unpooled.buffer(32);
        Arrays.stream(key).forEach(column -> out.writeBytes(layout.blank(column)));
        return ByteBufUtil.getBytes(out.writeInt(number));
    }

    /** How many replicas must have a write before it is answered; 0 for just the one that takes it. */
    public int quorum() {
        return replicationFactor > 1 ? replicationFactor / 2 + 1 : 0;
    }

    /** Whether an id can be read on one replica, and then be lost with it. */
    public boolean reservesIds() {
        return idColumn != NO_COLUMN && quorum() > 0;
    }
}
