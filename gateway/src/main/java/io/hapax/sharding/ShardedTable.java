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
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntFunction;
import java.util.function.IntPredicate;
import java.util.function.ToLongFunction;
import java.util.stream.IntStream;

/**
 * A Distributed table, whose every shard has a guard that keeps its own keys unique. What remains is to send each row to
 * its shard, and to drop those whose key is on another. The subclasses differ in which shards they must ask.
 */
public abstract sealed class ShardedTable<G extends DedupTable> implements DedupTable
        permits KeyShardedTable, AnyShardTable {
    final Shards<G> shards;
    final Sharding sharding;
    private volatile Optional<AuditTrail> trail = Optional.empty();

    /**
     * A batch whose rows have been given their shards.
     *
     * @param schema the shards' own, whose key is the guard's alone
     */
    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    record Routed(Batch batch, Keys keys, int[] homes, TableSchema schema, long arrival) {
        BitSet rowsWhere(IntPredicate home) {
            var rows = new BitSet(homes.length);
            for (int row = 0; row < homes.length; row++) {
                rows.set(row, home.test(homes[row]));
            }
            return rows;
        }
    }

    interface Vouching<G> {
        Verdicts of(G shard, Batch rows) throws GuardException;
    }

    interface Storing<G> {
        CompletableFuture<InsertResult> in(G shard, Batch rows);
    }

    ShardedTable(List<G> shards, Sharding sharding, Scheduler scheduler) {
        this.shards = new Shards<>(List.copyOf(shards), scheduler);
        this.sharding = sharding;
    }

    /** Reports the rows that it drops itself to the trail from now on. */
    public void auditTo(AuditTrail destination) {
        trail = Optional.of(destination);
    }

    abstract InsertResult store(Routed rows) throws GuardException;

    /** Whether two shards could hold one key, had it come around the gateway. */
    abstract boolean mayOverlap() throws GuardException;

    @Override
    public CompletableFuture<InsertResult> submit(Batch batch, TableSchema scannedUnder, long arrival) {
        return GuardFutures.spawn(shards.scheduler(), () -> {
            if (!scannedUnder.equals(sharding.schema())) {
                throw new StaleSchemaException();
            }
            TableSchema schema = keyedByGuard(scannedUnder);
            Keys keys = schema.equals(scannedUnder) ? batch.keys() : shortened(batch.keys(), schema);
            return store(new Routed(batch, keys, sharding.shardsOf(batch.keys(), scannedUnder), schema, arrival));
        });
    }

    private TableSchema keyedByGuard(TableSchema schema) {
        return new TableSchema(schema.columns(), options().key(), schema.serverZone());
    }

    private static Keys shortened(Keys values, TableSchema schema) {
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

    /** What these shards know of the rows that are not theirs. A key counts as removed only if its own shard lacks it too. */
    final Verdicts askOthers(Routed rows, BitSet asked, Vouching<G> vouching) throws GuardException {
        Verdicts others = ask(rows, asked, index -> rows.rowsWhere(home -> home != index), vouching);
        if (others.removed().isEmpty()) {
            return others;
        }
        var homes = new BitSet();
        others.removed().stream()
                .map(row -> rows.homes[row])
                .filter(home -> home >= 0)
                .forEach(homes::set);
        Verdicts own = ask(
                rows,
                homes,
                index -> {
                    BitSet removed = rows.rowsWhere(home -> home == index);
                    removed.and(others.removed());
                    return removed;
                },
                vouching);
        return sum(List.of(others, own));
    }

    private Verdicts ask(Routed rows, BitSet asked, IntFunction<BitSet> rowsFor, Vouching<G> vouching)
            throws GuardException {
        return sum(shards.ask(asked, (shard, index) -> {
            var chosen = new ChosenRows(rows.batch, rows.keys, rowsFor.apply(index));
            Verdicts theirs = chosen.keys().count() == 0 ? Verdicts.NONE : vouching.of(shard, chosen);
            return new Verdicts(chosen.inWhole(theirs.held()), chosen.inWhole(theirs.removed()));
        }));
    }

    private static Verdicts sum(List<Verdicts> answers) {
        BitSet held = union(answers.stream().map(Verdicts::held).toList());
        BitSet removed = union(answers.stream().map(Verdicts::removed).toList());
        removed.andNot(held);
        return new Verdicts(held, removed);
    }

    /** Stores each row on its shard, but for those that another knows. A shard that gets no row is not needed. */
    final InsertResult scatter(Routed rows, Verdicts elsewhere, Storing<G> storing) throws GuardException {
        BitSet dropped = options().observes() ? new BitSet() : union(List.of(elsewhere.held(), elsewhere.removed()));
        var removed = (BitSet) elsewhere.removed().clone();
        var targets = new BitSet();
        IntStream.range(0, rows.homes.length)
                .filter(row -> !dropped.get(row))
                .forEach(row -> targets.set(rows.homes[row]));
        InsertResult stored = shards
                .ask(targets, (shard, index) -> {
                    requireSameColumns(shard, rows.schema);
                    BitSet own = rows.rowsWhere(home -> home == index);
                    own.andNot(dropped);
                    var chosen = new ChosenRows(rows.batch, rows.keys, own);
                    InsertResult receipt = GuardFutures.get(shards.scheduler(), storing.in(shard, chosen));
                    synchronized (removed) {
                        removed.or(chosen.inWhole(receipt.removedRows()));
                    }
                    return receipt;
                })
                .stream()
                .reduce(InsertResult.NONE, InsertResult::plus);
        int received = rows.homes.length;
        long duplicates =
                Math.min(received, stored.duplicates() + elsewhere.held().cardinality());
        var receipt = new InsertResult(
                received,
                stored.written(),
                duplicates,
                stored.differing(),
                removed.cardinality(),
                removed,
                stored.warnings());
        return trail.isEmpty()
                ? receipt
                : GuardFutures.get(
                        shards.scheduler(), trail.get().record(rows.batch, elsewhere.held(), rows.schema, receipt));
    }

    /** The shard reads the sender's bytes, so it must read them as the Distributed table would have. */
    private void requireSameColumns(G shard, TableSchema schema) throws GuardException {
        if (shard.schema().equals(schema) || shard.schemaAfter(arrive()).equals(schema)) {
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
    public void refresh(Duration patience) {
        GuardFutures.forEach(shards.scheduler(), shards.all(), shard -> shard.refresh(patience));
    }

    @Override
    public BitSet holds(Keys keys, TableSchema encodedUnder) throws GuardException {
        return union(shards.askAll((shard, index) -> shard.holds(keys, encodedUnder)));
    }

    @Override
    public BitSet knows(Keys keys) throws GuardException {
        return union(shards.askAll((shard, index) -> shard.knows(keys)));
    }

    @Override
    public Verdicts vouch(Batch batch, TableSchema encodedUnder) throws GuardException {
        var homeless = new int[batch.keys().count()];
        Arrays.fill(homeless, -1);
        return askOthers(
                new Routed(batch, batch.keys(), homeless, encodedUnder, arrive()),
                shards.every(),
                (shard, rows) -> shard.vouch(rows, encodedUnder));
    }

    @Override
    public int forget(Keys keys) throws GuardException {
        return shards.askAll((shard, index) -> shard.forget(keys)).stream().reduce(0, Integer::sum);
    }

    @Override
    public VerifyReport verify() throws GuardException {
        List<VerifyReport> audits = shards.askAll((shard, index) -> shard.verify());
        ToLongFunction<ToLongFunction<VerifyReport>> sum =
                figure -> audits.stream().mapToLong(figure).sum();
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
