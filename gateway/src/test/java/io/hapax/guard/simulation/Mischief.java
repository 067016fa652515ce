package io.hapax.guard.simulation;

import io.hapax.guard.Doubt;
import io.hapax.guard.Internals;
import java.util.BitSet;
import java.util.List;
import java.util.stream.Stream;

/** Lets the sudden faults strike. */
final class Mischief {
    private final World world;
    private final Dice dice;
    private final Deployment deployment;
    private final ModelServer server;
    private final Clients clients;
    private final List<Fault> allowed;

    Mischief(World world, Deployment deployment) {
        this.world = world;
        this.dice = world.dice;
        this.deployment = deployment;
        this.server = deployment.server;
        this.clients = deployment.clients;
        this.allowed =
                world.scenario.faults().stream().filter(Fault.SUDDEN::contains).toList();
    }

    void perhapsStrike() {
        if (!allowed.isEmpty()) {
            Fault fault = dice.pick(allowed);
            if (world.strikes(fault, world.scenario.suddenness())) {
                strike(fault, dice.pick(deployment.hosts));
            }
        }
    }

    private void strike(Fault fault, Host host) {
        switch (fault) {
            case KILLED_GATEWAY -> host.kill();
            case CLOSED_GATEWAY -> deployment.close(host);
            case SECOND_GATEWAY -> deployment.addHost();
            case FAILING_FILES -> host.gateway().ifPresent(gateway -> Internals.failFiles(gateway.guard));
            case RESTARTED_SERVER -> restartServer(host);
            case EXPIRED_SESSION -> server.sessions.removeIf(session -> server.admits(session) && dice.chance(0.4));
            case OUTAGE -> server.unreachableUntil = world.seconds() + dice.between(1, 8);
            case READ_ONLY -> server.readOnlyUntil = world.seconds() + dice.between(1, 8);
            case FORGET -> host.gateway().ifPresent(this::forget);
            case REPAIR -> host.gateway().ifPresent(this::repair);
            default -> changeTable(fault, host);
        }
    }

    private void restartServer(Host host) {
        server.restart(deployment.promises);
        if (world.strikes(Fault.KILLED_GATEWAY, 0.3)) {
            host.kill();
        }
    }

    private void forget(Gateway gateway) {
        int key = clients.nearbyKey();
        gateway.process.spawn(() -> deployment.operator.forget(gateway, key));
    }

    private void repair(Gateway gateway) {
        List<Doubt> doubts = gateway.guard.status().contents().doubts();
        if (!doubts.isEmpty()) {
            Doubt doubt = dice.pick(doubts);
            gateway.process.spawn(() -> deployment.operator.repair(gateway, doubt));
        }
    }

    /** Through a gateway or around it, and often followed at once by some of the keys that came or went. */
    private void changeTable(Fault change, Host host) {
        if (server.table == null || !server.isReachable()) {
            return;
        }
        deployment.promises.tableChanged();
        ModelTable table = server.table;
        BitSet changed = lastingKeys(table);
        deployment.changes.make(change);
        changed.xor(lastingKeys(table));
        changed.set(clients.nearbyKey());
        List<Integer> keys = changed.stream().boxed().toList();
        host.gateway().ifPresent(gateway -> {
            if (dice.chance(0.4)) {
                gateway.tellOfChange();
            }
            if (dice.chance(0.6)) {
                var unused = clients.send(
                        gateway,
                        Stream.generate(() -> dice.pick(keys))
                                .limit(dice.between(1, 3))
                                .toList());
            }
        });
    }

    private static BitSet lastingKeys(ModelTable table) {
        var keys = new BitSet();
        table.forEachLastingRow(row -> keys.set(row.key()));
        return keys;
    }
}
