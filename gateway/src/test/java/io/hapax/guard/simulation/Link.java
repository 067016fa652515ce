package io.hapax.guard.simulation;

import java.io.IOException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;

/** The network between one gateway and ClickHouse. A request that has left arrives even if its sender dies. */
record Link(World world, ModelServer server, Timeline.Program process, String name) {
    /** What the server does when the request arrives. */
    interface Handler<T> {
        T handle() throws IOException;
    }

    interface Receiver<T> {
        void accept(List<T> chunk) throws IOException;
    }

    <T> T call(String what, Handler<T> handler) throws IOException {
        return callSlow(what, () -> CompletableFuture.completedFuture(handler.handle()));
    }

    <T> T callSlow(String what, Handler<CompletableFuture<T>> handler) throws IOException {
        process.dieIfKilled();
        var reply = new CompletableFuture<T>();
        double rate = what.startsWith("insert") ? 0.08 : 0.012;
        if (world.strikes(Fault.LOST_REQUEST, rate)) {
            giveUpSoon(reply);
        } else if (world.strikes(Fault.DELAYED_REQUEST, rate)) {
            giveUpSoon(reply);
            long latest = world.dice.oneOf(30, 100, 2_000, 15_000);
            world.timeline.after(world.dice.upToMillis(latest), () -> arrive("late " + what, handler, reply, true));
        } else {
            boolean loseReply = world.strikes(Fault.LOST_REPLY, rate);
            world.soon(() -> arrive(what, handler, reply, loseReply));
        }
        process.await(reply);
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
            call("more", () -> answer.size() - half);
        }
        if (!answer.isEmpty()) {
            receiver.accept(answer.subList(half, answer.size()));
        }
    }

    private <T> void arrive(
            String what, Handler<CompletableFuture<T>> handler, CompletableFuture<T> reply, boolean loseReply) {
        if (loseReply) {
            giveUpSoon(reply);
        }
        var unused = handle(handler).whenComplete((result, failure) -> {
            world.timeline.note("%s %s -> %s", name, what, failure == null ? result : failure.getMessage());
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

    private <T> CompletableFuture<T> handle(Handler<CompletableFuture<T>> handler) {
        try {
            if (!server.isReachable()) {
                throw new IOException("Connection refused");
            }
            return handler.handle();
        } catch (IOException failure) {
            return CompletableFuture.failedFuture(failure);
        }
    }

    private void giveUpSoon(CompletableFuture<?> reply) {
        world.soon(() -> reply.completeExceptionally(new IOException("No answer")));
    }
}
