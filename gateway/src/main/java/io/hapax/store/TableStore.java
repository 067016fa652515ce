package io.hapax.store;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Reply;
import io.hapax.clickhouse.Request;
import io.hapax.clickhouse.UnsentException;
import io.hapax.guard.Block;
import io.hapax.guard.Commit;
import io.hapax.guard.Definition;
import io.hapax.guard.Doubt;
import io.hapax.guard.GuardOptions;
import io.hapax.guard.Look;
import io.hapax.guard.Outcome;
import io.hapax.guard.Parts;
import io.hapax.guard.RefusedException;
import io.hapax.guard.RowRange;
import io.hapax.guard.ServerClock;
import io.hapax.guard.Session;
import io.hapax.guard.StoppedException;
import io.hapax.guard.Store;
import io.hapax.guard.Store.Table.Census;
import io.hapax.guard.Store.Table.ExpiredBlock;
import io.hapax.guard.UnavailableException;
import io.hapax.rows.Shape;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.types.ColumnType;
import io.micrometer.core.instrument.Timer;
import java.io.IOException;
import java.nio.channels.Channels;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** A guarded table in ClickHouse, or a primary-key table's storage. Thread-safe. */
class TableStore implements Store.Table {
    /** Timeouts, network errors, "unknown status of insert" and Keeper errors: work may be going on behind them. */
    private static final Set<Integer> INCONCLUSIVE = Set.of(159, 209, 210, 319, 999);

    /**
     * File errors, timeout, memory, disk space, too many parts, a lost Keeper, cancellation and throwIf. ClickHouse keeps only the last
     * message of each code, and most of these can also end an insert between two partitions, with no view named.
     */
    private static final List<Integer> INTERRUPTIONS =
            List.of(74, 75, 76, 159, 241, 243, 252, 319, 394, 395, 999, 1001);

    /** Well below {@code old_parts_lifetime}, which is eight minutes by default. */
    private static final Duration EMPTY_PARTS_LISTED = Duration.ofSeconds(30);

    private static final int MAX_INSPECTIONS = 4;
    private static final int MAX_SYNCS = 4;

    private final Backend backend;
    private final TableName table;

    /** The name under which users know a primary-key table. */
    private final Optional<TableName> view;

    private final GuardOptions options;
    private final Duration commitTimeout;
    private final Timer commitTimer;
    private volatile @Nullable Inspected inspected;

    private record Inspected(String lookSql, Set<String> digests, Definition definition, boolean replicated) {}

    TableStore(Backend backend, TableName table, GuardOptions options, Duration commitTimeout, Timer commitTimer) {
        this.backend = backend;
        this.view = Optional.of(table).filter(any -> options.primaryKey() != null);
        this.table = view.map(StorageTable::storageOf).orElse(table);
        this.options = options;
        this.commitTimeout = commitTimeout;
        this.commitTimer = commitTimer;
    }

    @Override
    public Look look(Session session) throws IOException {
        Inspected known = inspected;
        for (int attempt = 0; attempt < MAX_INSPECTIONS; attempt++) {
            if (known != null) {
                Request request =
                        Backend.fenced(backend.read(known.lookSql), session).with("max_threads", "1");
                LookQuery seen = known.replicated ? askInSync(request) : ask(request);
                if (seen.digests().equals(known.digests)) {
                    String replica = known.replicated ? backend.http().url().toString() : "";
                    return new Look(
                            known.definition,
                            new Parts(seen.parts().all(), known.replicated),
                            seen.mutating(),
                            new ServerClock(seen.clock().time(), seen.clock().uptime(), replica));
                }
            }
            Inspection inspection = inspect();
            if (inspection.table().isReplicated() && !backend.site().isReplicated()) {
                backend.site().requireUnreplicated(backend);
                throw new StoppedException(
                        "Table " + table + " has become a replicated table; release it and guard it again");
            }
            inspection.applySettings(backend.catalog());
            var names = new ArrayList<>(inspection.names());
            var digests = new HashSet<>(inspection.digests());
            if (view.isPresent()) {
                names.add(view.get());
                digests.add(StorageTable.view(backend.catalog(), view.get())
                        .orElseThrow(() -> new StoppedException("Table " + view.get() + " is gone"))
                        .digest());
            }
            known = new Inspected(
                    LookQuery.sql(table, names),
                    digests,
                    inspection.table().isReplicated()
                            ? onAnyReplica(definitionOf(inspection))
                            : definitionOf(inspection),
                    inspection.table().isReplicated());
            inspected = known;
        }
        throw new UnavailableException("The definition of " + table + " keeps changing");
    }

    private LookQuery ask(Request look) throws IOException {
        return LookQuery.parse(backend.http().text(look));
    }

    /**
     * A replica that finds a part broken sets it aside until it has fetched it again. Were that to happen after the sync, the
     * part's keys would be forgotten, and could be stored again. So a look counts only if no part has gone since before it.
     */
    private LookQuery askInSync(Request look) throws IOException {
        // A Keeper node that lags could hide a DELETE on another replica, but not after a write through it.
        backend.http().text(Request.of("SELECT generateSerialID('hapax')"));
        LookQuery before = ask(look);
        for (int attempt = 0; attempt < MAX_SYNCS; attempt++) {
            backend.synchronize(table);
            LookQuery after = ask(look);
            if (after.covers(before)) {
                return after;
            }
            before = after;
        }
        throw new UnavailableException("Parts of " + table + " keep vanishing");
    }

    /** Each replica may have a UUID of its own for the table, which would then pass for another after every move. */
    private Definition onAnyReplica(Definition local) throws IOException {
        String path = backend.site()
                .inspect(backend, table)
                .tablePath()
                .orElseThrow(() -> new UnavailableException("Table " + table + " has just been replaced"));
        return new Definition(new KeeperNodes(backend, path).identity(), local.schema(), local.views());
    }

    Definition definitionOf(Inspection inspection) {
        return inspection.definition();
    }

    private Inspection inspect() throws IOException {
        return Inspection.of(backend.catalog(), table, options.key());
    }

    @Override
    public Outcome insert(Session session, Commit commit) {
        Shape shape = commit.shape();
        String columns = shape.columns().isEmpty() ? "" : " (" + Sql.identifiers(shape.columns()) + ")";
        Request request = Request.of("INSERT INTO " + table.quoted() + columns + " FORMAT " + shape.format())
                .with(shape.clickHouseSettings())
                .with(backend.writePins())
                .with(shape.ignoresViewErrors() ? Map.of(Shape.IGNORE_VIEW_ERRORS, "1") : Map.of())
                .with("insert_deduplication_token", commit.token())
                .timeout(commitTimeout)
                .bulkBody(out -> {
                    Channels.newChannel(out).write(shape.header().duplicate());
                    commit.payload().writeTo(out);
                });
        Timer.Sample timing = Timer.start();
        try {
            backend.execute(Backend.fenced(request, session));
            return new Outcome.Stored();
        } catch (IOException failure) {
            return outcomeOf(failure);
        } finally {
            timing.stop(commitTimer);
        }
    }

    private Outcome outcomeOf(IOException failure) {
        if (failure instanceof UnsentException) {
            return new Outcome.Fenced();
        }
        if (failure instanceof ClickHouseException error && !INCONCLUSIVE.contains(error.code())) {
            return error.code() == Backend.SESSION_NOT_FOUND || error.code() == Backend.SESSION_IS_LOCKED
                    ? new Outcome.Fenced()
                    : new Outcome.Refused(RefusedException.of(error));
        }
        return new Outcome.InDoubt(new UnavailableException("An insert into " + table + " went unanswered", failure));
    }

    @Override
    public void read(Definition definition, RowRange range, RowSink sink) throws IOException {
        // One number carries both the block and, in its lowest bit, whether the row is visible.
        String sql = "SELECT toUInt64(_block_number * 2 + _row_exists), %s %s FORMAT RowBinary"
                .formatted(Sql.identifiers(options.key()), rowsIn(range));
        List<ColumnType> types = definition.schema().keyColumns().stream()
                .map(column -> ColumnType.parse(column.type()))
                .toList();
        try (Reply reply = backend.http().send(backend.read(sql).with("apply_deleted_mask", "0"))) {
            BinaryRows.ofColumns(types).read(reply.body(), (keys, numbers) -> {
                var exists = new boolean[keys.count()];
                for (int row = 0; row < exists.length; row++) {
                    exists[row] = (numbers[row] & 1) == 1;
                    numbers[row] >>>= 1;
                }
                sink.accept(keys, numbers, exists);
                return true;
            });
        }
    }

    @Override
    public Census count(RowRange range) throws IOException {
        String sql = "SELECT count(), uniqExact(_block_number) " + rowsIn(range) + " FORMAT CSV";
        String[] counts =
                backend.http().text(backend.read(sql).with("max_threads", "1")).split(",", -1);
        return new Census(Long.parseLong(counts[0]), Long.parseLong(counts[1]));
    }

    /**
     * A condition on {@code _block_number} prunes no parts, so the parts are chosen by the blocks in their names. An
     * attached part may bring any numbers with it, and is read whole unless it has merged with later rows.
     */
    final String rowsIn(RowRange range) {
        String firstBlock = "toInt64(splitByChar('_', _part)[2])";
        String lastBlock = "toInt64(splitByChar('_', _part)[3])";
        String series = range.series().isEmpty() ? "" : "_partition_id = " + Sql.literal(range.series()) + " AND ";
        return "FROM %s WHERE %s%s > %d AND %s <= %d AND NOT has(%s, _part) AND _block_number > %d AND (%s <= %d OR _block_number <= %d)"
                .formatted(
                        table.quoted(),
                        series,
                        lastBlock,
                        range.afterBlock(),
                        firstBlock,
                        range.lastBlock(),
                        Sql.literals(range.skippedParts()),
                        range.afterBlock(),
                        lastBlock,
                        range.lastBlock(),
                        range.lastBlock());
    }

    /** An empty part takes the place of a dropped one, and stays listed as inactive until its time is up or a restart. */
    @Override
    public boolean mayHaveLostBlocks(long afterBlock, ServerClock since) throws IOException {
        String sql = """
                SELECT count() > 0 OR now() > %d + least(uptime() + 1, %d) AS lost
                FROM system.parts WHERE %s AND rows = 0 AND max_block_number > %d
                FORMAT TSV""".formatted(since.time(), EMPTY_PARTS_LISTED.toSeconds(), Backend.about(table), afterBlock);
        return !backend.http().text(backend.read(sql).with("max_threads", "1")).equals("0");
    }

    @Override
    public Map<Block, ExpiredBlock> expiredBlocks(long afterBlock) throws IOException {
        Inspected known = inspected;
        String series = known != null && known.replicated ? "partition_id" : "''";
        String sql = """
                SELECT min_block_number, max(rows), max(delete_ttl_info_max) BETWEEN 1 AND now(), %s AS series
                FROM system.parts
                WHERE %s AND NOT active AND level = 0 AND min_block_number > %d
                AND arrayExists(time -> time != 0 AND time <= now(), [delete_ttl_info_min] || rows_where_ttl_info.min)
                GROUP BY series, min_block_number""".formatted(series, Backend.about(table), afterBlock);
        return backend
                .catalog()
                .query(
                        sql,
                        row -> Map.entry(
                                new Block(row.getString(4), row.getLong(1)),
                                new ExpiredBlock(row.getLong(2), row.getInt(3) == 1)))
                .stream()
                .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
    }

    @Override
    public Optional<String> resendHazard(Look before) throws IOException {
        return new ResendHazards(backend, before).find(inspect());
    }

    @Override
    public boolean viewFailedSince(List<TableName> views, long serverTime) throws IOException {
        String sql = """
                SELECT count() FROM system.errors WHERE last_error_time >= %d
                AND (code IN %s
                    OR last_error_message LIKE '%%pushing to view%%' AND multiSearchAny(last_error_message, %s))""".formatted(
                        serverTime,
                        INTERRUPTIONS,
                        Sql.literals(views.stream().map(TableName::table).toList()));
        return backend.catalog().number(sql) > 0;
    }

    @Override
    public void repair(Session session, Doubt doubt, Doubt.Repair how) throws IOException {
        new ViewRepairs(backend, inspect(), options.forever(), session).repair(doubt, how);
    }
}
