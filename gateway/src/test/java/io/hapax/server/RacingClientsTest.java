package io.hapax.server;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.GatewayCalls;
import io.hapax.testing.TestGateway;
import io.hapax.testing.Usage;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class RacingClientsTest {
    private static final int CLIENTS = 8;
    private static final int KEYS = 3_000;
    private static final int BATCH = 250;

    private final TestGateway gateway = TestGateway.shared();

    @Test
    void noReaderEverSeesADuplicateAndEveryKeyIsWrittenOnce() {
        Usage usage = Usage.guardedBy(gateway);
        ExecutorService threads = Executors.newFixedThreadPool(CLIENTS);
        List<CompletableFuture<Integer>> clients = IntStream.range(0, CLIENTS)
                .mapToObj(client -> CompletableFuture.supplyAsync(() -> sendEverything(usage, client), threads))
                .toList();
        threads.shutdown();

        var duplicatesSeen = new ArrayList<String>();
        do {
            duplicatesSeen.add(gateway.query("SELECT count() - uniqExact(id) FROM " + usage.table()));
        } while (!clients.stream().allMatch(CompletableFuture::isDone));

        assertThat(duplicatesSeen).containsOnly("0");
        assertThat(clients.stream().mapToInt(CompletableFuture::join).sum()).isEqualTo(KEYS);
        assertThat(usage.stored()).isEqualTo(Usage.range(0, KEYS));
        usage.assertViewEqualsTable();
        gateway.release(usage.table());
    }

    /** Each client has its own order, and its own idea of a key's partition. */
    private int sendEverything(Usage usage, int client) {
        var metrics = new ArrayList<>(Usage.range(0, KEYS));
        for (int from = 0; from < KEYS; from += 2 * BATCH) {
            Collections.shuffle(metrics.subList(from, from + 2 * BATCH), new Random(client));
        }
        int written = 0;
        for (int from = 0; from < KEYS; from += BATCH) {
            String rows = metrics.subList(from, from + BATCH).stream()
                    .map(metric -> Usage.row(metric, (metric + client) % 3))
                    .collect(Collectors.joining());
            written += GatewayCalls.summary(gateway.insert(usage.table(), "JSONEachRow", rows))
                    .getInteger("written");
        }
        return written;
    }
}
