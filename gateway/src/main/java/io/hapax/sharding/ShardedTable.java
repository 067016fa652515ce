package io.hapax.sharding;

import io.hapax.api.AuditTrail;
import io.hapax.api.DedupTable;
import io.hapax.api.Doubt;
import io.hapax.api.GuardException;
import io.hapax.api.GuardFutures;
import io.hapax.api.GuardOptions;
import io.hapax.api.GuardStatus;
import io.hapax.api.InsertResult;
import io.hapax.api.StaleSchemaException;
import io.hapax.api.StoppedException;
import io.hapax.api.Verdicts;
import io.hapax.api.VerifyReport;
import io.hapax.concurrent.Scheduler;
import io.hapax.rows.Batch;
import io.hapax.rows.Keys;
import io.hapax.rows.KeysBuilder;
import io.hapax.sql.TableName;
import io.hapax.types.ColumnType;
import io.hapax.types.TableSchema;
import java.time.Duration;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import java.util.function.IntFunction;
import java.util.function.ToLongFunction;

/**
 * A Distributed table. Each shard's writer keeps the keys on that shard unique. This class sends each row to its shard, and
 * drops rows whose key is on another. The subclasses differ in which other shards they must check.
 */
public abstract sealed class ShardedTable<G extends DedupTable> implements DedupTable
        permits KeyShardedTable, AnyShardTable {
    final Shards<G> shards;
    final Sharding sharding;
    private volatile Optional<AuditTrail> audit = Optional.empty();

    interface Submit<G> {
        InsertResult to(G shard, Batch rows) throws GuardException;
    }

    interface KeyCheck<G> {
        Verdicts run(G shard, Batch rows) throws GuardException;
    }

    ShardedTable(List<G> shards, Sharding sharding, Scheduler scheduler) {
        this.shards = new Shards<>(List.copyOf(shards), scheduler);
        this.sharding = sharding;
    }

    /** Records rows that are dropped because their key is on another shard. */
    public void auditTo(AuditTrail trail) {
        audit = Optional.of(trail);
    }

    abstract InsertResult store(RoutedBatch rows) throws GuardException;

    /** Whether direct inserts may have put one key on two shards. */
    abstract boolean mayOverlap() throws GuardException;

    @Override
    public InsertResult submit(Batch batch, TableSchema scannedUnder, long arrival) throws GuardException {
        if (!scannedUnder.equals(sharding.schema())) {
            throw new StaleSchemaException();
        }
        TableSchema schema = keyedByGuard(scannedUnder);
        Keys keys = schema.equals(scannedUnder) ? batch.keys() : withoutShardingColumns(batch.keys(), schema);
        return store(new RoutedBatch(batch, keys, sharding.shardsOf(batch.keys(), scannedUnder), schema, arrival));
    }

    private TableSchema keyedByGuard(TableSchema schema) {
        return new TableSchema(schema.columns(), options().key(), schema.serverZone());
    }

    private static Keys withoutShardingColumns(Keys values, TableSchema schema) {
        List<ColumnType> types = schema.keyColumns().stream()
                .map(column -> ColumnType.parse(column.type()))
                .toList();
        var keys = new KeysBuilder();
        for (int row = 0; row < values.count(); row++) {
            int end = values.start(row);
            for (ColumnType type : types) {
                end = type.skipBinary(values.bytes(), end, values.end(row));
            }
            keys.add(values.bytes(), values.start(row), end);
        }
        return keys.build();
    }

    /** Asks the given shards about the rows that go elsewhere. A key counts as removed only if its own shard lacks it too. */
    final Verdicts checkOtherShards(RoutedBatch rows, BitSet asked, KeyCheck<G> check) throws GuardException {
        Verdicts others = check(rows, asked, shard -> rows.allRowsExcept(rows.rowsFor(shard)), check);
        IntFunction<BitSet> removedRowsFor = shard -> {
            BitSet removed = rows.rowsFor(shard);
            removed.and(others.removed());
            return removed;
        };
        return merge(List.of(others, check(rows, rows.shardsOf(others.removed()), removedRowsFor, check)));
    }

    private Verdicts check(RoutedBatch rows, BitSet asked, IntFunction<BitSet> rowsFor, KeyCheck<G> check)
            throws GuardException {
        return merge(shards.ask(asked, (shard, index) -> {
            RowSubset subset = rows.subset(rowsFor.apply(index));
            Verdicts found = subset.keys().count() == 0 ? Verdicts.NONE : check.run(shard, subset);
            return new Verdicts(subset.inWhole(found.held()), subset.inWhole(found.removed()));
        }));
    }

    private static Verdicts merge(List<Verdicts> answers) {
        BitSet held = union(answers.stream().map(Verdicts::held).toList());
        BitSet removed = union(answers.stream().map(Verdicts::removed).toList());
        removed.andNot(held);
        return new Verdicts(held, removed);
    }

    /** Submits each row to its shard, unless another shard knows its key. A shard that gets no row may be down. */
    final InsertResult scatter(RoutedBatch rows, Verdicts elsewhere, Submit<G> submit) throws GuardException {
        BitSet dropped = options().observes() ? new BitSet() : union(List.of(elsewhere.held(), elsewhere.removed()));
        var duplicates = (BitSet) elsewhere.held().clone();
        var removed = (BitSet) elsewhere.removed().clone();
        List<InsertResult> results = shards.ask(rows.shardsOf(rows.allRowsExcept(dropped)), (shard, index) -> {
            BitSet own = rows.rowsFor(index);
            own.andNot(dropped);
            RowSubset subset = rows.subset(own);
            InsertResult result = submitChecked(shard, rows.schema(), subset, submit);
            synchronized (removed) {
                duplicates.or(subset.inWhole(result.duplicateRows()));
                removed.or(subset.inWhole(result.removedRows()));
            }
            return result;
        });
        InsertResult sum = results.stream().reduce(InsertResult.NONE, InsertResult::plus);
        InsertResult total = InsertResult.of(rows.keys().count(), sum.written(), duplicates, removed, sum.warnings())
                .withDiffering(sum.differing());
        return audit.isEmpty()
                ? total
                : GuardFutures.get(
                        shards.scheduler(), audit.get().record(rows.batch(), elsewhere.held(), rows.schema(), total));
    }

    /** Another gateway compares the schemas itself, which saves a round trip. They are then compared here only to explain a mismatch. */
    private InsertResult submitChecked(G shard, TableSchema schema, Batch rows, Submit<G> submit)
            throws GuardException {
        if (!shard.isRemote()) {
            requireSameColumns(shard, schema);
        }
        try {
            return submit.to(shard, rows);
        } catch (StaleSchemaException stale) {
            requireSameColumns(shard, schema);
            throw stale;
        }
    }

    /** The shard parses the client's bytes, so it must have the same columns as the Distributed table. */
    private void requireSameColumns(G shard, TableSchema schema) throws GuardException {
        if (shard.hasSchema(schema)) {
            return;
        }
        throw keyedByGuard(sharding.freshSchema()).equals(schema)
                ? new StoppedException("its columns, their defaults or its time zone are not those of " + table()
                        + "; inserts go on once they are")
                : new StaleSchemaException();
    }

    private static BitSet union(List<BitSet> sets) {
        var union = new BitSet();
        sets.forEach(union::or);
        return union;
    }

    @Override
    public TableName table() {
        return shards.all().get(0).table();
    }

    @Override
    public GuardOptions options() {
        return shards.all().get(0).options();
    }

    @Override
    public TableSchema schema() throws GuardException {
        return sharding.schema();
    }

    @Override
    public TableSchema schemaAfter(long arrival) throws GuardException {
        return sharding.freshSchema();
    }

    @Override
    public TableSchema keySchema() throws GuardException {
        return keyedByGuard(sharding.schema());
    }

    @Override
    public GuardStatus status() {
        GuardStatus status = shards.status();
        return sharding.problem()
                .map(error -> status.plus(GuardStatus.of(
                        error instanceof StoppedException ? GuardStatus.State.STOPPED : GuardStatus.State.UNAVAILABLE,
                        error.getMessage())))
                .orElse(status);
    }

    @Override
    public void refresh(Duration timeout) {
        shards.scheduler().forEach(shards.all(), shard -> shard.refresh(timeout));
    }

    @Override
    public BitSet containsCached(Keys keys, TableSchema encodedUnder) throws GuardException {
        return union(shards.askAll((shard, index) -> shard.containsCached(keys, encodedUnder)));
    }

    @Override
    public BitSet containsFresh(Keys keys) throws GuardException {
        return union(shards.askAll((shard, index) -> shard.containsFresh(keys)));
    }

    @Override
    public Verdicts checkForOtherShard(Batch batch, TableSchema encodedUnder) throws GuardException {
        return merge(shards.askAll((shard, index) -> shard.checkForOtherShard(batch, encodedUnder)));
    }

    @Override
    public int forget(Keys keys) throws GuardException {
        return shards.askAll((shard, index) -> shard.forget(keys)).stream().reduce(0, Integer::sum);
    }

    @Override
    public void markErased(Keys keys, TableSchema encodedUnder) throws GuardException {
        shards.askAll((shard, index) -> {
            shard.markErased(keys, encodedUnder);
            return true;
        });
    }

    @Override
    public void reportCountedDuplicates(int shard, long rows) throws GuardException {
        shards.all().get(shard).reportCountedDuplicates(0, rows);
    }

    @Override
    public VerifyReport verify() throws GuardException {
        List<VerifyReport> reports = shards.askAll((shard, index) -> shard.verify());
        ToLongFunction<ToLongFunction<VerifyReport>> sum =
                figure -> reports.stream().mapToLong(figure).sum();
        long within = sum.applyAsLong(VerifyReport::duplicateRows);
        long across = mayOverlap() ? Math.max(0, sharding.duplicateRows() - within) : 0;
        return new VerifyReport(
                sum.applyAsLong(VerifyReport::rows),
                sum.applyAsLong(VerifyReport::keys) - across,
                within + across,
                sum.applyAsLong(VerifyReport::unknownRows),
                sum.applyAsLong(VerifyReport::keysWithoutRow));
    }

    @Override
    public boolean settleDoubt(String id, Optional<Doubt.Repair> repair) throws GuardException {
        for (G shard : shards.all()) {
            if (shard.status().contents().doubts().stream()
                    .anyMatch(doubt -> doubt.id().equals(id))) {
                return shard.settleDoubt(id, repair);
            }
        }
        return false;
    }
}
