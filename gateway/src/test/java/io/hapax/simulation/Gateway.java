package io.hapax.simulation;

import io.hapax.api.DedupTable;
import io.hapax.cluster.Lease;
import io.hapax.cluster.Leases;
import io.hapax.cluster.TableShard;
import io.hapax.concurrent.StartQueue;
import io.hapax.protocol.TableWriter;
import java.nio.file.Path;
import java.time.Duration;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;

/** One run of a gateway's process: the production leases and guards, and the watcher that the server gives them. */
final class Gateway {
    private static final Duration WATCH_INTERVAL = Duration.ofSeconds(1);

    final Timeline.Program process;
    final String name;
    final Path files;
    final ModelNeighbours neighbours;
    final Leases leases;
    final StartQueue starts;
    Edition edition;

    /** The tick at which a change to the table last passed through it. */
    long toldAt;

    /** The second from which it reaches ClickHouse again. */
    long cutOffUntil;

    boolean closing;

    private final World world;
    private final Function<Gateway, Edition> assembly;
    private final IdentityHashMap<TableWriter<?>, Object> watched = new IdentityHashMap<>();
    private CompletableFuture<Void> reopened = CompletableFuture.completedFuture(null);

    Gateway(World world, Fleet fleet, Path files, Function<Gateway, Edition> assembly) {
        this.world = world;
        this.files = files;
        this.assembly = assembly;
        this.process = world.timeline.new Program();
        this.name = "gateway-" + files.getFileName() + "." + world.timeline.tick();
        this.starts = new StartQueue(process);
        this.neighbours = new ModelNeighbours(world, fleet, this);
        this.leases = new Leases(name, neighbours, process, () -> !isCutOff());
    }

    void start() {
        world.timeline.note("%s starts", name);
        leases.start();
        open();
        neighbours.listen();
        watch();
    }

    DedupTable guard() {
        return edition.front();
    }

    Lease lease(
            TableShard unit, String layout, DedupTable local, List<? extends TableWriter<?>> guards, List<Site> sites) {
        return leases.open(new Lease.Spec(
                unit,
                layout,
                local,
                guards,
                () -> isCutOff()
                        ? -1
                        : (int) sites.stream()
                                .filter(site -> site.servers().stream().anyMatch(this::reaches))
                                .count()));
    }

    boolean reaches(ModelServer server) {
        return server.isReachable() && !isCutOff();
    }

    private boolean isCutOff() {
        return world.seconds() < cutOffUntil;
    }

    /** What SIGTERM does. It blocks. */
    void close() {
        process.await(reopened);
        leases.leave();
        closeEdition();
        leases.close();
    }

    private void open() {
        edition = assembly.apply(this);
        edition.leases().forEach(Lease::start);
    }

    private void closeEdition() {
        edition.leases().forEach(Lease::close);
        edition.members().stream()
                .map(member -> CompletableFuture.runAsync(member.guard()::close, process::spawn))
                .toList()
                .forEach(process::await);
    }

    private void watch() {
        if (!process.isAlive()) {
            return;
        }
        if (!process.isFrozen()) {
            edition.members().forEach(this::watch);
            if (!isCutOff()) {
                tend();
            }
        }
        world.timeline.after(WATCH_INTERVAL, this::watch);
    }

    private void watch(Edition.Member member) {
        Object state = member.state().get();
        Object before = watched.put(member.guard(), state);
        if (state != null && !state.equals(before) && member.lease().isHeld()) {
            member.guard().notice();
            member.guard().noticeOwners();
        }
    }

    private void tend() {
        edition.upkeep().run();
        if (edition.outdated().getAsBoolean()
                && reopened.isDone()
                && !closing
                && !world.strikes(Fault.MISSED_LAYOUT, 0.9)) {
            var done = new CompletableFuture<Void>();
            reopened = done;
            process.spawn(() -> {
                closeEdition();
                open();
                world.timeline.note("%s has the new layout", name);
                done.complete(null);
            });
        }
    }
}
