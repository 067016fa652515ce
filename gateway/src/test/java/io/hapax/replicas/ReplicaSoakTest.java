package io.hapax.replicas;

import static io.hapax.testing.GatewayCalls.patiently;
import static io.hapax.testing.Usage.range;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.GatewayCalls;
import io.hapax.testing.GatewayProcess;
import io.hapax.testing.Reply;
import io.hapax.testing.Signal;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.io.Closeable;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.commons.io.IOUtils;
import org.awaitility.core.ConditionTimeoutException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/**
 * Two gateways on three real replicas, under one fault after another. Clients write a table with a quorum, one without, each
 * with a summing view, and an aggregation table. It prints the longest delays by fault and table.
 *
 * <p>{@code -Dhapax.faults} sets how many faults there are, {@code -Dhapax.seconds} how long they may take, and {@code -Dhapax.seed} their order.
 */
@Tag("long")
class ReplicaSoakTest {
    private static final int FAULTS = Integer.getInteger("hapax.faults", 100);

    /** {@code -Dhapax.kinds='.*_REPLICA'} leaves only the faults that match. */
    private static final List<Fault> KINDS = Stream.of(Fault.values())
            .filter(fault -> fault.name().matches(System.getProperty("hapax.kinds", ".*")))
            .toList();

    /** For the replicas' sessions with Keeper. {@code -Dhapax.session=30} gives ClickHouse's defaults. */
    private static final Duration TIMEOUT = Duration.ofSeconds(Long.getLong("hapax.session", 5));

    /** A replica stays down for this long if any batch still waits, so a longer delay is a wait for its return. */
    private static final Duration OUTAGE = TIMEOUT.plusSeconds(10);

    private enum Fault {
        KILL_REPLICA,
        STOP_REPLICA,
        CUT_LINK,
        RESTART_ZOOKEEPER,
        KILL_GATEWAY,
        STOP_GATEWAY,
        RESTART_GATEWAY
    }

    private final Random random = new Random(Long.getLong("hapax.seed", 1));
    private final List<List<TcpLink>> links = new ArrayList<>();
    private final List<GatewayProcess> gateways = new CopyOnWriteArrayList<>();
    private final List<SoakClient> clients = new ArrayList<>();
    private final Map<String, SoakClient.Delays> delays = new TreeMap<>();

    @TempDir
    Path directory;

    private ThreeReplicas replicas;

    /** A gateway that a balancer would have taken out, or -1. */
    private volatile int unhealthy = -1;

    @AfterEach
    void stop() throws IOException {
        clients.forEach(SoakClient::close);
        gateways.forEach(GatewayProcess::close);
        IOUtils.close(links.stream()
                .flatMap(List::stream)
                .<Closeable>map(link -> link::close)
                .toArray(Closeable[]::new));
        Optional.ofNullable(replicas).ifPresent(ThreeReplicas::close);
    }

    @Test
    @Timeout(value = 1, unit = TimeUnit.HOURS)
    void noKeyIsLostOrDoubled() throws IOException, InterruptedException {
        replicas = new ThreeReplicas(TIMEOUT);
        for (int gateway = 0; gateway < 2; gateway++) {
            links.add(new ArrayList<>());
            for (URI url : replicas.urls) {
                links.get(gateway).add(new TcpLink(url));
            }
            gateways.add(startGateway(gateway));
            awaitHealthy(gateway);
        }
        String quorum = guardedTable();
        String plain = guardedTable();
        String sums = quorum.replace("usage", "sums");
        replicas.at(anyGateway()).query("""
                CREATE TABLE %s (part UInt8, amount UInt64, id String, PRIMARY KEY (part) NOT ENFORCED)
                WITH ('table.merge-engine' = 'aggregation', 'fields.amount.agg' = 'sum', 'event-id.field' = 'id')""".formatted(sums));
        for (String table : List.of(quorum, plain, sums)) {
            clients.add(new SoakClient(
                    table, metrics -> replicas.send(anyGateway(), table, !table.equals(plain), metrics)));
        }
        awaitProgress();
        clients.forEach(SoakClient::takeDelays);

        Instant end = Instant.now().plusSeconds(Long.getLong("hapax.seconds", 3000));
        for (int number = 1; number <= FAULTS && Instant.now().isBefore(end); number++) {
            Fault fault = KINDS.get(random.nextInt(KINDS.size()));
            System.out.println("Fault " + number + " at " + Instant.now() + ": " + fault);
            suffer(fault);
            awaitProgress();
            note(fault, List.of("quorum", "no quorum", "aggregation"));
        }

        for (SoakClient client : clients) {
            client.finish();
        }
        delays.forEach((what, longest) -> System.out.println("Longest for " + what + ": " + longest));
        assertExact(clients.get(0), true);
        assertExact(clients.get(1), false);
        long sent = clients.get(2).sent();
        replicas.syncAll();
        assertThat(replicas.urls)
                .extracting(url -> replicas.at(url).query("SELECT sum(amount) FROM " + sums))
                .containsOnly(String.valueOf(sent * (sent - 1) / 2));
    }

    private GatewayProcess startGateway(int number) {
        return new GatewayProcess(
                replicas.servers.account(),
                links.get(number).stream().map(TcpLink::url).toList(),
                directory.resolve("gateway-" + number));
    }

    private void awaitHealthy(int number) {
        patiently()
                .until(
                        () -> replicas.at(gateways.get(number).url())
                                .path("/admin/health")
                                .get(),
                        reply -> reply.status() == 200);
    }

    private String guardedTable() {
        String table = replicas.createTable("", "");
        replicas.addView(table);
        replicas.guard(anyGateway(), table);
        return table;
    }

    private URI anyGateway() {
        int out = unhealthy;
        return gateways.get(out >= 0 ? 1 - out : ThreadLocalRandom.current().nextInt(2))
                .url();
    }

    private void suffer(Fault fault) throws IOException, InterruptedException {
        // A replica that a table is written through, since the others' faults go unnoticed.
        int replica = replicas.writtenThrough(clients.get(random.nextInt(2)).table, 0);
        int gateway = random.nextInt(2);
        switch (fault) {
            case KILL_REPLICA, STOP_REPLICA -> {
                replicas.servers.signal(replica, fault == Fault.KILL_REPLICA ? Signal.KILL : Signal.STOP);
                awaitProgressWithin(OUTAGE);
                replicas.servers.bringBack(replica);
            }
            case CUT_LINK -> {
                links.forEach(ofGateway -> ofGateway.get(replica).cut());
                awaitProgressWithin(OUTAGE);
                links.forEach(ofGateway -> ofGateway.get(replica).heal());
            }
            case RESTART_ZOOKEEPER -> {
                replicas.servers.zooKeeper.close();
                Thread.sleep(random.nextInt(1_000));
                replicas.servers.zooKeeper.restart();
            }
            case KILL_GATEWAY, STOP_GATEWAY, RESTART_GATEWAY -> sufferInGateway(fault, gateway);
        }
        replicas.sync("hapax.owners");
    }

    private void sufferInGateway(Fault fault, int number) throws IOException {
        GatewayProcess gateway = gateways.get(number);
        unhealthy = number;
        gateway.signal(
                switch (fault) {
                    case KILL_GATEWAY -> Signal.KILL;
                    case STOP_GATEWAY -> Signal.STOP;
                    default -> Signal.TERM;
                });
        if (fault == Fault.STOP_GATEWAY) {
            awaitProgressWithin(OUTAGE);
            gateway.signal(Signal.CONT);
        } else {
            gateway.stop();
            gateways.set(number, startGateway(number));
            awaitHealthy(number);
        }
        unhealthy = -1;
    }

    private void awaitProgress() {
        assertThat(awaitProgressWithin(GatewayCalls.PATIENCE.multipliedBy(2)))
                .as(clients::toString)
                .isTrue();
    }

    /** Waits until every client has had all its earlier batches acknowledged, and a new one. */
    private boolean awaitProgressWithin(Duration limit) {
        List<Integer> sent = clients.stream().map(SoakClient::sent).toList();
        try {
            patiently()
                    .atMost(limit)
                    .until(() -> IntStream.range(0, sent.size())
                            .allMatch(client -> clients.get(client).hasPassed(sent.get(client))));
            return true;
        } catch (ConditionTimeoutException waiting) {
            System.out.println("Still waiting: " + clients);
            return false;
        }
    }

    private void note(Fault fault, List<String> tables) {
        for (int client = 0; client < clients.size(); client++) {
            SoakClient.Delays last = clients.get(client).takeDelays();
            System.out.printf(
                    "  %s: pause %d ms, batch %d ms%n",
                    tables.get(client), last.pause().toMillis(), last.batch().toMillis());
            delays.merge(
                    fault + ", " + tables.get(client),
                    last,
                    (one, other) -> new SoakClient.Delays(
                            Collections.max(List.of(one.pause(), other.pause())),
                            Collections.max(List.of(one.batch(), other.batch()))));
        }
    }

    private void assertExact(SoakClient client, boolean quorum) {
        String table = client.table;
        replicas.assertExact(table, client.sent());
        Reply replay = patiently()
                .until(
                        () -> replicas.send(anyGateway(), table, quorum, range(0, client.sent())),
                        reply -> reply.status() == 200);
        assertThat(GatewayCalls.summary(replay).getInteger("written")).isZero();
        JsonArray doubts = new JsonObject(
                        replicas.admin(anyGateway(), table).get().orFail().text())
                .getJsonArray("doubts");
        boolean exact = replicas.isViewExact(table);
        System.out.printf(
                "%s: %d keys; the view is %s, with %d doubts%n",
                table, client.sent(), exact ? "exact" : "off", doubts.size());
        assertThat(exact || !doubts.isEmpty())
                .as("The view is exact, or reported in doubt")
                .isTrue();
    }
}
