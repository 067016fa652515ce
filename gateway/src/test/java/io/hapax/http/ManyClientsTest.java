package io.hapax.http;

import static io.hapax.testing.GatewayCalls.summary;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.GatewayProcess;
import io.hapax.testing.Http;
import io.hapax.testing.TestEngine;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ManyClientsTest {
    /** Narrow rows cost the heap several times their bytes. Duplicates keep the test quick, and cost as much. */
    @Test
    void clientsWithNarrowRowsQueueInASmallHeap(@TempDir Path directory) throws Exception {
        int clients = 48;
        byte[] rows = IntStream.range(0, 200_000)
                .mapToObj(row -> row % 1000 + "\t1\n")
                .collect(joining())
                .getBytes(UTF_8);
        var threads = Executors.newFixedThreadPool(clients);
        try (var engine = TestEngine.own(directory.resolve("engine"));
                var gateway = new GatewayProcess(engine, engine.url(), directory.resolve("gateway"), "-Xmx160m")) {
            String table = engine.newDatabase() + ".t";
            gateway.query("CREATE TABLE " + table + " (k UInt64, v UInt8) ENGINE = MergeTree ORDER BY k");
            gateway.guard(table, "k");
            Http into = gateway.http().parameter("query", "INSERT INTO " + table + " FORMAT TSV");
            var replies = Stream.generate(() -> CompletableFuture.supplyAsync(() -> into.post(rows), threads))
                    .limit(clients)
                    .toList();
            assertThat(replies)
                    .allSatisfy(reply -> assertThat(summary(reply.join()).getInteger("received"))
                            .isEqualTo(200_000));
            assertThat(gateway.query("SELECT count() FROM " + table)).isEqualTo("1000");
            assertThat(gateway.http().path("/metrics").get().text()).contains("hapax_buffered_bytes 0.0");
        } finally {
            threads.shutdown();
        }
    }
}
