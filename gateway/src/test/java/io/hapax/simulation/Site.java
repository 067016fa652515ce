package io.hapax.simulation;

import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Where the table, or one shard of it, is: on one server, or on replicas under a Keeper. */
record Site(List<ModelServer> servers, Optional<ModelKeeper> keeper) {
    static Site of(World world, int number) {
        var table = new ModelTable(world);
        List<ModelServer> servers = IntStream.range(0, world.scenario.replicas())
                .mapToObj(replica -> new ModelServer(world, "server-" + number + (char) ('a' + replica), table))
                .toList();
        return new Site(
                servers, servers.size() == 1 ? Optional.empty() : Optional.of(new ModelKeeper(world, table, servers)));
    }

    /** As all replicas will come to have it; null while it is dropped. */
    ModelTable table() {
        return servers.get(0).table;
    }

    ModelSessions sessionsOver(Link link) {
        return keeper.isPresent() ? new ModelReplicaSessions(link, this) : new ModelSessions(link);
    }

    boolean isReachable() {
        return servers.stream().anyMatch(ModelServer::isReachable);
    }

    /** The table's rows, and those that a replica shows though Keeper has not taken them. */
    Stream<StoredRow> rowsOnAnyReplica() {
        return Stream.concat(
                Stream.ofNullable(table()).flatMap(ModelTable::visibleRows),
                keeper.stream().flatMap(ModelKeeper::unagreedRows));
    }

    /** What a gateway's watcher sees; null if it reaches no server. */
    Object stateFor(Gateway gateway) {
        return servers.stream()
                .filter(gateway::reaches)
                .findFirst()
                .map(server -> server.table == null
                        ? List.of()
                        : List.of(
                                server.table.definition(),
                                server.shown().listed(),
                                server.keeper == null ? 0 : server.owners.size()))
                .orElse(null);
    }

    /** What ClickHouse does by itself between two steps. */
    void work(World world) {
        ModelTable table = table();
        if (table != null && isReachable()) {
            if (world.healed) {
                table.finishMutations();
            }
            if (world.merging && world.dice.chance(world.scenario.mergeRate())) {
                table.work();
            }
        }
        keeper.ifPresent(agreed -> agreed.log.work());
    }
}
