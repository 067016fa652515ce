package io.hapax.simulation;

import io.hapax.api.BatchSink;
import io.hapax.api.GuardException;
import io.hapax.api.GuardOptions;
import io.hapax.api.InsertResult;
import io.hapax.api.StaleSchemaException;
import io.hapax.cluster.Lease;
import io.hapax.cluster.TableShard;
import io.hapax.protocol.Store;
import io.hapax.protocol.TableContext;
import io.hapax.rows.Keys;
import io.hapax.scan.Scan;
import io.hapax.scan.Scanners;
import io.hapax.sql.TableName;
import io.hapax.upsert.PrimaryKeyTable;
import io.hapax.upsert.RowCache;
import io.hapax.upsert.UpsertWriter;
import io.hapax.upsert.merge.Declaration;
import io.hapax.upsert.merge.Declaration.Field;
import io.hapax.upsert.merge.UpsertSchema;
import io.hapax.upsert.merge.Write;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** One run with a primary-key table: clients write, delete and look up while faults strike, and a {@link MergeModel} checks all of it. */
final class MergeSimulation {
    private static final int MAX_REQUESTS = 40;
    private static final int KEYS = 12;

    private interface Call {
        void make(PrimaryKeyTable table) throws IOException;
    }

    /** What kind of table it is. */
    record Table(String engine, boolean hasIds, boolean hasEvents) {
        static Table draw(World world) {
            String engine = world.dice.oneOf("last_row", "aggregation", "aggregation", "first_row", "versioned");
            // A table with ids syncs its parts to disk, so it loses them only with a replica, and without a quorum.
            Set<Fault> faults = world.scenario.faults();
            boolean losesRows = faults.contains(Fault.LOST_PARTS)
                    || (!world.scenario.quorum() && faults.contains(Fault.DROPPED_REPLICA));
            return new Table(
                    engine, mergesColumns(engine) && !losesRows && world.dice.chance(0.7), world.dice.chance(0.5));
        }

        static boolean mergesColumns(String engine) {
            return engine.equals("last_row") || engine.equals("aggregation");
        }
    }

    final Site site;
    final MergeModel model;
    final ModelStorage storage;
    final Timeline.Program script;

    private final World world;
    private final Dice dice;

    private final UpsertSchema rules;

    private final Fleet fleet;
    private final IdentityHashMap<Gateway, PrimaryKeyTable> tables = new IdentityHashMap<>();
    private final List<List<List<Long>>> requests = new ArrayList<>();
    private final boolean mergesColumns;
    private final boolean hasIds;
    private final boolean hasEvents;

    private MergeSimulation(World world, Path directory, Table table) throws IOException {
        this.world = world;
        fleet = new Fleet(world, directory, this::open, gateway -> {});
        dice = world.dice;
        script = world.timeline.new Program();
        site = Site.of(world, 0);
        String engine = table.engine;
        mergesColumns = Table.mergesColumns(engine);
        hasIds = table.hasIds;
        hasEvents = table.hasEvents;
        rules = new UpsertSchema(declaration(engine));
        model = new MergeModel(world, engine);
        storage = new ModelStorage(world, rules, site, model);
    }

    private Declaration declaration(String engine) {
        var options = new HashMap<>(Map.of("table.merge-engine", engine, "bucket.num", "" + dice.between(1, 2)));
        options.putAll(
                switch (engine) {
                    case "aggregation" -> Map.of("fields.n.agg", "sum", "table.delete.behavior", "allow");
                    case "versioned" -> Map.of("table.merge-engine.versioned.ver-column", "n");
                    default -> Map.<String, String>of();
                });
        options.put("table.replication.factor", "" + (world.scenario.quorum() ? world.scenario.replicas() : 1));
        options.putAll(hasEvents ? Map.of("event-id.field", "op") : Map.of());
        options.putAll(
                hasIds ? Map.of("auto-increment.fields", "id", "table.auto-increment.cache-size", "2") : Map.of());
        List<Field> columns = Stream.of("k", "p", "op", "n", "id")
                .limit(hasIds ? 5 : 4)
                .map(name -> new Field(name, name.matches("[kp]") ? "Int64" : "Nullable(Int64)", ""))
                .toList();
        return new Declaration(columns, List.of("k", "p"), List.of("p"), options, "");
    }

    static Optional<Throwable> run(World world, Path directory) {
        return run(world, directory, Table.draw(world), MergeSimulation::sendAtRandom);
    }

    /** Runs the steps while faults strike. Then the faults stop, and the table is checked. */
    static Optional<Throwable> run(World world, Path directory, Table table, Consumer<MergeSimulation> steps) {
        try {
            var simulation = new MergeSimulation(world, directory, table);
            return world.timeline.run(simulation.script, () -> simulation.play(steps), simulation::betweenSteps);
        } catch (IOException unfit) {
            throw new UncheckedIOException(unfit);
        }
    }

    private Edition open(Gateway gateway) {
        var link = new Link(world, gateway, dice.pick(site.servers()));
        ModelStorage.Access access = storage.new Access(link);
        var store = new Store(
                site.sessionsOver(link),
                access,
                new ModelViewStore(link, new Promises(world, List.of())),
                new ModelArchive(link, second -> {}));
        // Caffeine draws lots when it is nearly full, which a run must not depend on.
        var cache = new RowCache(dice.oneOf(0, 1 << 20));
        var name = new TableName("db", "totals");
        var table = new PrimaryKeyTable(
                new TableContext(name, GuardOptions.of(rules), store, gateway.process, gateway.starts),
                rules,
                access,
                cache,
                gateway.files);
        tables.put(gateway, table);
        UpsertWriter guard = table.writer();

        Lease lease = gateway.lease(TableShard.whole(name), "", guard, List.of(guard), List.of(site));
        return Edition.of(new Edition.Member(guard, lease, () -> site.stateFor(gateway)));
    }

    /** Requests are passed on whole, to a gateway that holds the lease or did a moment ago. */
    private Optional<Gateway> someOwner() {
        List<Gateway> owners = fleet.owners();
        return owners.isEmpty() || dice.chance(0.05)
                ? dice.pick(fleet.hosts).gateway()
                : Optional.of(dice.pick(owners));
    }

    private void sendAtRandom() {
        for (int left = dice.between(5, MAX_REQUESTS); left > 0; left--) {
            script.sleep(dice.upToMillis(dice.oneOf(1, 5, 5, 20, 20, 100, 1_000, 4_000)));
            var unused = someOwner().map(gateway -> start(gateway, someCall()));
        }
    }

    /** Returns whether the key's upsert succeeded. */
    boolean add(long key, long amount) {
        List<List<Long>> request = List.of(model.newOperation(key, amount));
        requests.add(request);
        CompletableFuture<Boolean> done = start(fleet.hosts.get(0).gateway().orElseThrow(), upsert(request));
        script.await(done);
        return done.join();
    }

    void askForSnapshot() {

        fleet.alive()
                .forEach(gateway ->
                        gateway.process.spawn(() -> tables.get(gateway).writer().notice()));
    }

    private void play(Consumer<MergeSimulation> steps) {
        fleet.start();
        steps.accept(this);
        script.sleep(dice.upToMillis(100));
        world.healed = true;
        script.sleep(Duration.ofSeconds(30));
        for (List<List<Long>> request : hasEvents ? requests : List.of(newRequest())) {
            insist(upsert(request));
        }
        for (long key = 0; key < KEYS; key++) {
            long wanted = key;
            insist(table -> world.check(
                    lookUp(table, wanted).equals(model.row(wanted)), "Key %d is looked up wrongly", wanted));
        }
    }

    /** The answer is whether the call succeeded. */
    private CompletableFuture<Boolean> start(Gateway gateway, Call call) {
        var done = new CompletableFuture<Boolean>();
        gateway.process.spawn(() -> {
            Runnable endVisit = gateway.edition.leases().get(0).trackRequest();
            try {
                call.make(tables.get(gateway));
                done.complete(true);
            } catch (IOException failure) {
                world.timeline.note("%s fails a call: %s", gateway.name, failure.getMessage());
                done.complete(false);
            } finally {
                endVisit.run();
            }
        });
        return done;
    }

    /** A gateway that another has superseded fails the first call, and takes the table back a few seconds later. */
    private void insist(Call call) {
        for (int attempt = 0; attempt < 3; attempt++) {
            List<Gateway> owners = fleet.owners();
            world.check(owners.size() == 1, "The table has %d owners after the faults have stopped", owners.size());
            CompletableFuture<Boolean> done = start(owners.get(0), call);
            script.await(done, Duration.ofSeconds(60));
            if (done.getNow(false)) {
                return;
            }
            script.sleep(Duration.ofSeconds(6));
        }
        world.check(false, "A call keeps failing after the faults have stopped");
    }

    private Call someCall() {
        long key = dice.below(KEYS);
        int kind = dice.below(10);
        if (kind < 2 && mergesColumns) {
            return delete(key);
        }
        if (kind < 4) {
            return hasIds && dice.chance(0.6) ? askId(key) : checkLookUp(key);
        }
        return upsert(hasEvents && kind < 6 && !requests.isEmpty() ? dice.pick(requests) : newRequest());
    }

    private List<List<Long>> newRequest() {
        List<List<Long>> request = Stream.generate(() -> model.newOperation(dice.below(KEYS), dice.below(20)))
                .limit(dice.between(1, 6))
                .toList();
        requests.add(request);
        return request;
    }

    private Call upsert(List<List<Long>> request) {
        return table -> {
            int losses = model.losses;
            InsertResult receipt = submit(table, Write.upsert(rules, rules.writable()), request);
            world.check(receipt.written() + receipt.duplicates() == request.size(), "%s does not add up", receipt);
            if (model.losses == losses) {
                request.forEach(model::acknowledge);
                model.checkOrder(losses == 0 ? request : List.of());
            }
        };
    }

    private Call delete(long key) {
        return table -> {
            int losses = model.losses;
            List<List<Long>> history = model.history(key);
            int since = history.size() - 1;
            submit(table, Write.delete(rules, List.of()).orElseThrow(), List.of(List.of(key, key % 3)));
            world.check(
                    model.losses > losses
                            || history.subList(since, history.size()).contains(List.of()),
                    "Key %d was not deleted",
                    key);
        };
    }

    private Call askId(long key) {
        return table -> {
            long id = table.ids(keyOf(key))[0];
            world.check(model.isStored(key, id), "Key %d is shown the id %d, which is not stored for it", key, id);
            byte[] back = table.keys(new long[] {id})[0];
            world.check(back == null || Arrays.equals(back, keyOf(key).get(0)), "Id %d gives another key", id);
        };
    }

    /** A gateway learns of another's writes, and of lost rows, only with its next snapshot. */
    private Call checkLookUp(long key) {
        return table -> {
            int since = model.acknowledged(key);
            List<Long> found = lookUp(table, key);
            List<List<Long>> history = model.history(key);
            boolean excused = fleet.hosts.size() > 1 || model.losses > 0;
            world.check(
                    excused || history.subList(since, history.size()).contains(found),
                    "The lookup of %d gives the stale %s",
                    key,
                    found);
        };
    }

    private List<Long> lookUp(PrimaryKeyTable table, long key) throws IOException {
        byte[] row = table.lookUp(keyOf(key))[0];
        return row == null ? List.of() : ModelStorage.decode(ByteBuffer.wrap(row), rules.layout.size());
    }

    private static Keys keyOf(long key) {
        return Keys.of(ModelStorage.encode(List.of(key, key % 3), 2));
    }

    private InsertResult submit(PrimaryKeyTable table, Write write, List<List<Long>> rows) throws IOException {
        BatchSink receiver = table.sink(write, "");
        long arrival = receiver.arrive();
        Keys encoded =
                Keys.of(rows.stream().map(row -> ModelStorage.encode(row, 2)).toArray(byte[][]::new));
        Scan scan = Scanners.open("RowBinary", receiver.schema(), write.columns(), Map.of())
                .scan(encoded.bytes(), 0, encoded.start(encoded.count()), true);
        try {
            return receiver.submit(scan.batch(), receiver.schema(), arrival);
        } catch (GuardException failure) {
            world.check(!(failure instanceof StaleSchemaException), "A rescan would fold landed rows again");
            throw failure;
        }
    }

    private void betweenSteps() {
        storage.observe();
        site.work(world);
        storage.observe();
        Fault fault = dice.pick(List.copyOf(EnumSet.range(Fault.KILLED_GATEWAY, Fault.DROPPED_REPLICA)));
        if (fleet.hosts.isEmpty() || !world.strikes(fault, world.scenario.suddenness())) {
            return;
        }
        if (Fault.OF_GATEWAYS.contains(fault)) {
            fleet.strike(fault, dice.pick(fleet.hosts));
        } else {
            strikeServer(fault);
        }
    }

    private void strikeServer(Fault fault) {
        ModelServer server = dice.pick(site.servers());
        world.timeline.note("on %s", server);
        if (fault == Fault.DROPPED_REPLICA) {
            server.keeper.drop(server, storage);
            return;
        }
        int restarts = server.restarts;
        server.suffer(fault, storage);
        if (server.restarts > restarts
                && server.keeper == null
                && !hasIds
                && world.strikes(Fault.DROP_PARTITION, 0.3)) {
            site.table()
                    .dropPartition(String.valueOf(dice.below(3)))
                    .forEach(part -> storage.lostByServer(part.rows()));
        }
    }
}
