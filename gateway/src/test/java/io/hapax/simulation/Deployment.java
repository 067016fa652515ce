package io.hapax.simulation;

import io.hapax.api.DedupTable;
import io.hapax.cluster.Lease;
import io.hapax.cluster.TableShard;
import io.hapax.dedup.DedupWriter;
import io.hapax.protocol.Store;
import io.hapax.protocol.TableBackend;
import io.hapax.protocol.TableContext;
import io.hapax.sharding.AnyShardTable;
import io.hapax.sharding.KeyShardedTable;
import io.hapax.simulation.Edition.Member;
import io.hapax.sql.TableName;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** Everyone in a run: ClickHouse, the gateways as {@code store.Assembly} puts them together, and their users. */
final class Deployment {
    private static final TableName TABLE = new TableName("db", "events");

    final ModelLayouts layouts;
    final Promises promises;
    final Clients clients;
    final Operator operator;
    final Fleet fleet;
    private final World world;

    /** Those of shards that may yet be added too. */
    private final List<Site> allSites;

    Deployment(World world, Path directory) {
        boolean sharded = world.scenario.setting().isSharded();
        this.world = world;
        this.layouts = new ModelLayouts(world);
        this.allSites = IntStream.range(0, sharded ? ModelLayouts.MAX_SHARDS : 1)
                .mapToObj(number -> Site.of(world, number))
                .toList();
        this.promises = new Promises(world, allSites);
        this.clients = new Clients(world, allSites.get(0), promises);
        this.operator = new Operator(world, promises);
        this.fleet = new Fleet(world, directory, sharded ? this::openSharded : this::openWhole, this::checkAllAnswered);
    }

    List<Site> sites() {
        return allSites.subList(0, layouts.last);
    }

    TableChanges changesOn(Site site) {
        return new TableChanges(world, site, clients);
    }

    private Edition openWhole(Gateway gateway) {
        Site site = allSites.get(0);
        DedupWriter guard = guard(gateway, site, link -> new ModelTableStore(link, promises), gateway.files);
        Lease lease = gateway.lease(TableShard.whole(TABLE), "", guard, List.of(guard), List.of(site));
        return Edition.of(new Member(guard, lease, () -> site.stateFor(gateway)));
    }

    private Edition openSharded(Gateway gateway) {
        List<Site> sites = sites();
        String layout = String.valueOf(sites.size());
        List<DedupWriter> guards = eachShard(shard -> guard(
                gateway,
                sites.get(shard),
                link -> new ModelShardStore(link, promises, layouts, shard),
                gateway.files.resolve("shard-" + shard)));
        var sharding = new ModelSharding(
                new Link(world, gateway, layouts.home), layouts, clients.schema(), this::countDuplicateRows);
        List<Lease> leases;
        DedupTable front;
        Runnable upkeep;
        if (world.scenario.setting() == Setting.SPLIT) {
            leases = eachShard(shard -> gateway.lease(
                    new TableShard(TABLE, shard + 1),
                    layout,
                    guards.get(shard),
                    List.of(guards.get(shard)),
                    List.of(sites.get(shard))));
            front = new KeyShardedTable(leases.stream().map(Lease::guard).toList(), sharding, gateway.process);
            upkeep = sharding::forgetChangedSurveys;
        } else {
            var spanning = new AnyShardTable(guards, sharding, gateway.process);
            leases = List.of(gateway.lease(TableShard.whole(TABLE), layout, spanning, guards, sites));
            front = leases.get(0).guard();
            upkeep = spanning::alignSnapshots;
        }
        List<Member> members = eachShard(shard -> new Member(
                guards.get(shard),
                leases.get(shard % leases.size()),
                () -> sites.get(shard).stateFor(gateway)));
        return new Edition(front, members, upkeep, () -> layouts.last != sites.size());
    }

    private <T> List<T> eachShard(IntFunction<T> make) {
        return IntStream.range(0, layouts.last).mapToObj(make).toList();
    }

    private DedupWriter guard(Gateway gateway, Site site, Function<Link, TableBackend> table, Path files) {
        var link = new Link(world, gateway, world.dice.pick(site.servers()));
        var store = new Store(
                site.sessionsOver(link),
                table.apply(link),
                new ModelViewStore(link, promises),
                new ModelArchive(link, promises::resumingFrom));
        return new DedupWriter(
                new TableContext(TABLE, world.scenario.options(), store, gateway.process, gateway.starts), files);
    }

    private long countDuplicateRows() {
        List<Integer> keys = sites().stream()
                .flatMap(Site::rowsOnAnyReplica)
                .map(StoredRow::key)
                .toList();
        return keys.size() - keys.stream().distinct().count();
    }

    /** A checkpoint that is on its way still answers those who wait for it, and so does another gateway. */
    private void checkAllAnswered(Gateway gateway) {
        for (int seconds = 0; seconds < 90 && !clients.waitingFor(gateway).isEmpty(); seconds++) {
            gateway.process.sleep(Duration.ofSeconds(1));
        }
        List<Request> waiting = clients.waitingFor(gateway);
        world.check(waiting.isEmpty(), "%s closed without answering %s", gateway.name, waiting);
    }
}
