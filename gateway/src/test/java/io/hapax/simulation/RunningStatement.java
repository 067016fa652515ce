package io.hapax.simulation;

import io.hapax.protocol.Session;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;

/** A statement of several steps. It locks its session, outlives its sender, and stops dead at a restart. */
final class RunningStatement<T> {
    final CompletableFuture<T> reply = new CompletableFuture<>();
    private final World world;
    private final ModelServer server;
    private final Session session;
    private final int restarts;

    RunningStatement(World world, ModelServer server, Session session) throws IOException {
        server.enter(session);
        server.locked.add(session);
        this.world = world;
        this.server = server;
        this.session = session;
        this.restarts = server.restarts;
    }

    void then(Runnable step) {
        world.soon(() -> server.whenAwake(() -> {
            if (server.restarts == restarts) {
                step.run();
            } else {
                reply.completeExceptionally(new IOException("Connection reset"));
            }
        }));
    }

    void finish(T result) {
        server.locked.remove(session);
        reply.complete(result);
    }
}
