package io.hapax.simulation;

import java.io.IOException;
import java.net.ConnectException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;

/** The network between one gateway and ClickHouse. A request that has left arrives even if its sender dies. */
final class Link {
    final World world;
    final Gateway gateway;

    /** Where requests go from now on. */
    ModelServer target;

    /** What the server does when the request arrives. */
    interface Handler<T> {
        T handle(ModelServer server) throws IOException;
    }

    interface Receiver<T> {
        void accept(List<T> chunk) throws IOException;
    }

    Link(World world, Gateway gateway, ModelServer target) {
        this.world = world;
        this.gateway = gateway;
        this.target = target;
    }

    /** Whether the gateway takes the replica for one that answers and has a session with Keeper. */
    boolean isLive(ModelServer replica) {
        return gateway.reaches(replica) && !replica.isReadOnly();
    }

    /** Has the target catch up with the live replicas. */
    ReplicationLog.Synced syncWithLive(ReplicationLog.Topic topic) throws IOException {
        return callSlow("sync " + topic, server -> server.keeper.log.synchronize(server, topic, this::isLive));
    }

    Link to(ModelServer other) {
        return new Link(world, gateway, other);
    }

    <T> T call(String what, Handler<T> handler) throws IOException {
        return callSlow(what, server -> CompletableFuture.completedFuture(handler.handle(server)));
    }

    /** @throws ConnectException if the request is known not to have arrived */
    <T> T callSlow(String what, Handler<CompletableFuture<T>> handler) throws IOException {
        gateway.process.dieIfKilled();
        ModelServer server = target;
        var reply = new CompletableFuture<T>();
        double rate = what.startsWith("insert") ? 0.08 : 0.012;
        if (world.strikes(Fault.LOST_REQUEST, rate)) {
            giveUpSoon(reply);
        } else if (world.strikes(Fault.DELAYED_REQUEST, rate)) {
            giveUpSoon(reply);
            long latest = world.dice.oneOf(30, 100, 2_000, 15_000);
            world.timeline.after(
                    world.dice.upToMillis(latest), () -> arrive(server, "late " + what, handler, reply, true));
        } else {
            boolean loseReply = world.strikes(Fault.LOST_REPLY, rate);
            world.soon(() -> arrive(server, what, handler, reply, loseReply));
        }
        while (server.keeper != null && !reply.isDone()) {
            gateway.process.await(reply, Duration.ofSeconds(1));
            if (server.isStoppedFor(ModelServer.DETECTION)) {
                reply.completeExceptionally(new IOException("The replica is down"));
            }
        }
        gateway.process.await(reply);
        try {
            return reply.join();
        } catch (CompletionException failure) {
            throw (IOException) failure.getCause();
        }
    }

    /** Hands over an answer in two pieces, between which time passes and the connection may break. */
    <T> void stream(List<T> answer, Receiver<T> receiver) throws IOException {
        int half = answer.size() / 2;
        if (half > 0) {
            receiver.accept(answer.subList(0, half));
            call("more", server -> answer.size() - half);
        }
        if (!answer.isEmpty()) {
            receiver.accept(answer.subList(half, answer.size()));
        }
    }

    private <T> void arrive(
            ModelServer server,
            String what,
            Handler<CompletableFuture<T>> handler,
            CompletableFuture<T> reply,
            boolean loseReply) {
        if (server.isStopped() && !server.isStoppedFor(ModelServer.DETECTION)) {
            // The request waits in the socket.
            server.whenAwake(() -> arrive(server, what, handler, reply, loseReply));
            return;
        }
        if (loseReply) {
            giveUpSoon(reply);
        }
        var unused = handle(server, handler).whenComplete((result, failure) -> {
            world.timeline.note(
                    "%s on %s: %s -> %s",
                    gateway.name, server.name, what, failure == null ? result : failure.getMessage());
            if (!loseReply) {
                world.soon(() -> {
                    if (failure == null) {
                        reply.complete(result);
                    } else {
                        reply.completeExceptionally(failure);
                    }
                });
            }
        });
    }

    private <T> CompletableFuture<T> handle(ModelServer server, Handler<CompletableFuture<T>> handler) {
        try {
            if (!gateway.reaches(server)) {
                throw new ConnectException("Connection refused");
            }
            return handler.handle(server);
        } catch (IOException failure) {
            return CompletableFuture.failedFuture(failure);
        }
    }

    private void giveUpSoon(CompletableFuture<?> reply) {
        world.soon(() -> reply.completeExceptionally(new IOException("No answer")));
    }
}
