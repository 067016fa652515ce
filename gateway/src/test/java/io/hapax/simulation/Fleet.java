package io.hapax.simulation;

import io.hapax.dedup.KeyFiles;
import io.hapax.protocol.Serving;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;

/** The machines that run gateways, and the faults that befall them. */
final class Fleet {
    private static final int MAX_HOSTS = 3;

    final List<Host> hosts = new ArrayList<>();
    private final World world;
    private final Path directory;
    private final Function<Gateway, Edition> assembly;
    private final Consumer<Gateway> afterClose;

    /** @param afterClose runs just before a gateway that got SIGTERM ends */
    Fleet(World world, Path directory, Function<Gateway, Edition> assembly, Consumer<Gateway> afterClose) {
        this.world = world;
        this.directory = directory;
        this.assembly = assembly;
        this.afterClose = afterClose;
    }

    void start() {
        while (hosts.size() < world.scenario.gateways()) {
            addHost();
        }
    }

    private void addHost() {
        if (hosts.size() < MAX_HOSTS) {
            var host = new Host(
                    world,
                    directory.resolve(String.valueOf(hosts.size())),
                    files -> new Gateway(world, this, files, assembly));
            hosts.add(host);
            host.start();
        }
    }

    /** Those that are frozen too. */
    Stream<Gateway> alive() {
        return hosts.stream().flatMap(host -> host.alive().stream());
    }

    /** The gateways that take themselves for the owner of the table, or of any of its shards. */
    List<Gateway> owners() {
        return alive().filter(gateway -> !gateway.process.isFrozen()
                        && gateway.edition.members().stream()
                                .anyMatch(member -> member.lease().isHeld()))
                .toList();
    }

    /** A gateway answers a statement that may change tables only once the others have heard of it. */
    void tellOfChange(Gateway through) {
        through.toldAt = world.timeline.tick();
        alive().flatMap(gateway -> gateway.edition.members().stream())
                .forEach(member -> member.guard().invalidate());
    }

    /** @param fault one of {@link Fault#OF_GATEWAYS} */
    void strike(Fault fault, Host host) {
        Dice dice = world.dice;
        host.gateway().ifPresent(gateway -> {
            switch (fault) {
                case KILLED_GATEWAY -> host.kill();
                case CLOSED_GATEWAY -> host.close(afterClose);
                case ADDED_GATEWAY -> addHost();
                case FROZEN_GATEWAY -> gateway.process.freeze(dice.upToMillis(dice.oneOf(100, 3_000, 12_000)));
                case PARTED_GATEWAYS -> dice.pick(hosts).alive().ifPresent(gateway.neighbours::partFrom);
                case WRONG_LAPSE -> dice.pick(hosts).alive().ifPresent(gateway.neighbours::giveUp);
                case CUT_OFF_GATEWAY -> gateway.cutOffUntil = world.seconds() + dice.between(1, 8);
                case FAILING_FILES ->
                    dice.pick(gateway.edition.members())
                            .guard()
                            .lastServed()
                            .map(Serving::state)
                            .ifPresent(KeyFiles::fail);
                default -> throw new IllegalArgumentException(fault + " is no fault of a gateway");
            }
        });
    }
}
