package io.hapax.guard.simulation;

import io.hapax.guard.Guard;
import io.hapax.guard.Internals;
import io.hapax.guard.Internals.Safeguard;
import io.hapax.guard.Store;
import io.hapax.sql.TableName;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Supplier;

/** One run of a gateway's process: the production guard, and the watcher that the server gives it. */
final class Gateway {
    private static final Duration WATCH_INTERVAL = Duration.ofSeconds(1);

    final Timeline.Program process;
    final Guard guard;
    final String name;

    /** The tick at which a change to the table last passed through it. */
    long toldAt;

    boolean closing;

    private final World world;
    private final ModelServer server;
    private final Supplier<?> state;
    private Object watched;

    /** @param state all of the table that the watcher sees */
    Gateway(World world, ModelServer server, Path files, Supplier<?> state, Function<Link, Guard> guardOver) {
        this.world = world;
        this.server = server;
        this.state = state;
        this.process = world.timeline.new Program();
        this.name = "gateway-" + files.getFileName();
        this.guard = guardOver.apply(new Link(world, server, process, name));
    }

    /** One in front of the server's guarded table. */
    Gateway(World world, ModelServer server, Promises promises, Set<Safeguard> off, Path files) {
        this(
                world,
                server,
                files,
                () -> server.table == null ? List.of() : List.of(server.table.definition(), server.table.listed()),
                link -> {
                    var store = new Store(
                            new ModelSessions(link, server),
                            new ModelTableStore(link, promises),
                            new ModelArchive(link, server));
                    return Internals.guardWithout(
                            off, new TableName("db", "events"), world.scenario.options(), store, link.process(), files);
                });
    }

    void start() {
        world.timeline.note("%s starts", name);
        guard.start();
        watch();
    }

    void tellOfChange() {
        toldAt = world.timeline.tick();
        guard.invalidate();
    }

    private void watch() {
        if (!process.isAlive()) {
            return;
        }
        Object before = watched;
        watched = null;
        if (server.isReachable()) {
            watched = state.get();
            if (!watched.equals(before)) {
                guard.notice();
            }
        }
        world.timeline.after(WATCH_INTERVAL, this::watch);
    }
}
