package io.hapax.upsert;

import static org.awaitility.Awaitility.await;

import io.hapax.testing.Reply;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** Runs clients at once, each on a thread of its own. */
final class Clients {
    private Clients() {}

    static <T> List<T> run(int count, IntFunction<T> client) {
        return IntStream.range(0, count)
                .mapToObj(number ->
                        CompletableFuture.supplyAsync(() -> client.apply(number), task -> new Thread(task).start()))
                .toList()
                .stream()
                .map(CompletableFuture::join)
                .toList();
    }

    /** Sends again for as long as the gateway is away, or says to come back. */
    static Reply insist(Callable<Reply> request) {
        return await().pollInSameThread()
                .pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(300))
                .atMost(Duration.ofMinutes(5))
                .ignoreException(UncheckedIOException.class)
                .until(request, reply -> reply.status() != 503);
    }
}
