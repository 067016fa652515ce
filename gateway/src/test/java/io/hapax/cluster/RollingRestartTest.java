package io.hapax.cluster;

import static io.hapax.testing.GatewayCalls.patiently;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.hapax.testing.Capability;
import io.hapax.testing.GatewayProcess;
import io.hapax.testing.Http;
import io.hapax.testing.Needs;
import io.hapax.testing.Reply;
import io.hapax.testing.TestEngine;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.slf4j.LoggerFactory;

/** Two gateway processes behind HAProxy are restarted in turn, under clients that never retry. */
@Tag("long")
@Needs(Capability.EMBEDDED)
class RollingRestartTest {
    private static final Path HAPROXY = Path.of(System.getProperty("haproxy", "/usr/sbin/haproxy"));
    private static final int ROWS = 10;

    @TempDir
    Path directory;

    private final GatewayProcess[] gateways = new GatewayProcess[2];
    private final int[] ports = {freePort(), freePort()};
    private final Queue<String> errors = new ConcurrentLinkedQueue<>();
    private final AtomicLong longestNanos = new AtomicLong();
    private volatile boolean done;

    /** The first is HAProxy's default, and the second the manual's. */
    @ParameterizedTest
    @ValueSource(strings = {"inter 2s rise 2", "inter 500ms rise 1"})
    void noClientGetsAnError(String checks) throws Exception {
        assumeTrue(Files.isExecutable(HAPROXY), "HAProxy is not installed");
        int front = freePort();
        Path config =
                Files.writeString(directory.resolve("haproxy.cfg"), """
                defaults
                    mode http
                    timeout connect 1s
                    timeout client 1m
                    timeout server 1m
                listen hapax
                    bind 127.0.0.1:%d
                    option httpchk GET /admin/health
                    default-server check %s
                    server a 127.0.0.1:%d
                    server b 127.0.0.1:%d
                """.formatted(front, checks, ports[0], ports[1]));
        ExecutorService clients = Executors.newCachedThreadPool();
        Process haproxy = null;
        try (TestEngine engine = TestEngine.own(directory.resolve("engine"))) {
            start(engine, 0);
            start(engine, 1);
            List<String> tables = createTables();
            haproxy = new ProcessBuilder(HAPROXY.toString(), "-db", "-f", config.toString())
                    .redirectErrorStream(true)
                    .redirectOutput(directory.resolve("haproxy.log").toFile())
                    .start();
            Http balanced = Http.to(URI.create("http://127.0.0.1:" + front)).as(engine.user(), engine.password());
            awaitHealth(balanced);
            for (GatewayProcess gateway : gateways) {
                tables.forEach(table -> gateway.insert(table, "CSV", "warm-" + gateway.pid() + ",0\n")
                        .orFail());
            }

            var acknowledged = new ArrayList<Future<Long>>();
            for (String table : tables) {
                acknowledged.add(clients.submit(() -> insertUntilDone(balanced, table, "a")));
                acknowledged.add(clients.submit(() -> insertUntilDone(balanced, table, "b")));
            }
            patiently().until(() -> Long.parseLong(engine.query("SELECT count() FROM guarded")) > 2000);
            for (int restart = 0; restart < 4; restart++) {
                gateways[restart % 2].stop();
                start(engine, restart % 2);
            }
            done = true;

            for (int index = 0; index < tables.size(); index++) {
                long rows = acknowledged.get(2 * index).get()
                        + acknowledged.get(2 * index + 1).get();
                assertThat(errors).isEmpty();
                assertThat(engine.query("SELECT sum(n) FROM " + tables.get(index)))
                        .isEqualTo(Long.toString(rows));
            }
            LoggerFactory.getLogger(RollingRestartTest.class)
                    .warn("With '{}' the longest insert took {} ms", checks, longestNanos.get() / 1_000_000);
        } finally {
            done = true;
            clients.shutdown();
            Optional.ofNullable(haproxy).ifPresent(Process::destroy);
            Arrays.stream(gateways).filter(Objects::nonNull).forEach(GatewayProcess::close);
        }
    }

    private List<String> createTables() {
        GatewayProcess gateway = gateways[0];
        gateway.query("CREATE TABLE guarded (id String, n Int64) ENGINE = MergeTree ORDER BY id");
        gateway.query("CREATE TABLE observed AS guarded");
        gateway.query("CREATE TABLE plain AS guarded");
        gateway.query("CREATE TABLE upserted (id String, n Int64, PRIMARY KEY (id) NOT ENFORCED)"
                + " WITH ('table.merge-engine' = 'aggregation', 'fields.n.agg' = 'sum')");
        gateway.guard("default.guarded", "id");
        gateway.guardWith("default.observed", JsonObject.of("key", JsonArray.of("id"), "mode", "observe"));
        return List.of("guarded", "observed", "plain", "upserted");
    }

    private void start(TestEngine engine, int index) {
        gateways[index] = new GatewayProcess(
                engine, engine.url(), directory.resolve("gateway-" + index), "HAPAX_PORT=" + ports[index]);
        awaitHealth(gateways[index].http());
    }

    private static void awaitHealth(Http server) {
        patiently()
                .ignoreExceptions()
                .until(() -> server.path("/admin/health").get().status() == 200);
    }

    private long insertUntilDone(Http balanced, String table, String client) throws InterruptedException {
        long rows = 0;
        for (; !done; rows += ROWS) {
            String body = LongStream.range(rows, rows + ROWS)
                    .mapToObj(row -> client + row + ",1\n")
                    .collect(Collectors.joining());
            long start = System.nanoTime();
            Reply reply = balanced.parameter("query", "INSERT INTO " + table + " FORMAT CSV")
                    .post(body);
            longestNanos.accumulateAndGet(System.nanoTime() - start, Math::max);
            if (reply.status() != 200) {
                errors.add(table + ": " + reply.status() + " " + reply.text());
            }
            // Leaves the two cores of a small machine to the gateway that is starting.
            Thread.sleep(50);
        }
        return rows;
    }

    private static int freePort() {
        try (var socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            return socket.getLocalPort();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
