package io.hapax.guard.simulation;

import io.hapax.guard.Internals.Safeguard;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;

/** Everyone in a run: ClickHouse, one or two gateways, and the people who use them. */
final class Deployment {
    private static final int MAX_HOSTS = 2;

    final ModelServer server;
    final Promises promises;
    final Clients clients;
    final Operator operator;
    final TableChanges changes;
    final List<Host> hosts = new ArrayList<>();
    private final World world;
    private final Set<Safeguard> off;
    private final Path directory;

    Deployment(World world, Set<Safeguard> off, Path directory) {
        this.world = world;
        this.off = off;
        this.directory = directory;
        this.server = new ModelServer(world);
        this.promises = new Promises(world, server);
        this.clients = new Clients(world, server, promises);
        this.operator = new Operator(world, promises);
        this.changes = new TableChanges(world, server, clients);
    }

    void addHost() {
        if (hosts.size() < MAX_HOSTS) {
            Path files = directory.resolve(String.valueOf(hosts.size()));
            var host = new Host(world, files, path -> new Gateway(world, server, promises, off, path));
            hosts.add(host);
            host.start();
        }
    }

    void close(Host host) {
        host.gateway()
                .ifPresent(gateway -> host.close(() -> {
                    if (!clients.waitingFor(gateway).isEmpty()) {
                        // A checkpoint that is on its way still answers those who wait for it.
                        gateway.process.sleep(Duration.ofSeconds(30));
                    }
                    List<Request> waiting = clients.waitingFor(gateway);
                    world.check(waiting.isEmpty(), "%s closed without answering %s", gateway.name, waiting);
                }));
    }
}
