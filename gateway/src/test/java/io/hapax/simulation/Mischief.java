package io.hapax.simulation;

import io.hapax.api.Doubt;
import java.util.BitSet;
import java.util.List;
import java.util.stream.Stream;

/** Lets the sudden faults strike. */
final class Mischief {
    /** A fault brings requests, whose steps bring more faults. */
    private static final int MAX_STRIKES = 80;

    private final World world;
    private final Dice dice;
    private final Deployment deployment;
    private final Clients clients;
    private final List<Fault> allowed;
    private int strikes;

    Mischief(World world, Deployment deployment) {
        this.world = world;
        this.dice = world.dice;
        this.deployment = deployment;
        this.clients = deployment.clients;
        this.allowed =
                world.scenario.faults().stream().filter(Fault.SUDDEN::contains).toList();
    }

    void perhapsStrike() {
        if (!allowed.isEmpty() && strikes < MAX_STRIKES) {
            Fault fault = dice.pick(allowed);
            if (world.strikes(fault, world.scenario.suddenness())) {
                strikes++;
                strike(fault, dice.pick(deployment.fleet.hosts));
            }
        }
    }

    private void strike(Fault fault, Host host) {
        Site site = dice.pick(deployment.sites());
        ModelServer server = dice.pick(site.servers());
        if (Fault.OF_GATEWAYS.contains(fault)) {
            deployment.fleet.strike(fault, host);
        } else if (Fault.OF_SERVER.contains(fault)) {
            world.timeline.note("on %s", server);
            server.suffer(fault, deployment.promises);
            if (fault == Fault.RESTARTED_SERVER && world.strikes(Fault.KILLED_GATEWAY, 0.3)) {
                host.kill();
            }
        } else {
            switch (fault) {
                case DROPPED_REPLICA -> server.keeper.drop(server, deployment.promises);
                case ADDED_SHARD -> deployment.layouts.addShard();
                case FORGET -> host.gateway().ifPresent(this::forget);
                case REPAIR -> host.gateway().ifPresent(this::repair);
                default -> changeTable(fault, site, host);
            }
        }
    }

    private void forget(Gateway gateway) {
        int key = clients.nearbyKey();
        gateway.process.spawn(() -> deployment.operator.forget(gateway, key));
    }

    private void repair(Gateway gateway) {
        List<Doubt> doubts = gateway.guard().status().contents().doubts();
        if (!doubts.isEmpty()) {
            Doubt doubt = dice.pick(doubts);
            gateway.process.spawn(() -> deployment.operator.repair(gateway, doubt));
        }
    }

    /** Through a gateway or around it, and often followed at once by some of the keys that came or went. */
    private void changeTable(Fault change, Site site, Host host) {
        if (site.table() == null || !site.isReachable()) {
            return;
        }
        deployment.promises.tableChanged(change);
        ModelTable table = site.table();
        BitSet changed = lastingKeys(table);
        deployment.changesOn(site).make(change);
        changed.xor(lastingKeys(table));
        changed.set(clients.nearbyKey());
        List<Integer> keys = changed.stream().boxed().toList();
        host.gateway().ifPresent(gateway -> {
            if (dice.chance(0.4)) {
                deployment.fleet.tellOfChange(gateway);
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
