package io.hapax.replicas;

import static io.hapax.testing.GatewayCalls.patiently;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import io.hapax.clickhouse.Credentials;
import io.hapax.embedded.PatchedChdb;
import io.hapax.testing.Signal;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.IntStream;
import org.apache.commons.io.FileUtils;
import org.apache.commons.io.IOUtils;

/** Shards of replicas, each a {@link PatchedChdb} process, and their ZooKeeper. The processes end with this JVM. */
public final class LocalReplicas implements AutoCloseable {
    static final String CLUSTER = "test";

    /** ClickHouse's, for a session with Keeper. */
    static final Duration DEFAULT_TIMEOUT = Duration.ofSeconds(30);

    /** What the manual recommends beside a short session. */
    private static final String QUICK_FETCHES = """
            <replicated_fetches_http_receive_timeout>2</replicated_fetches_http_receive_timeout>
            <replicated_merge_tree>
              <max_postpone_time_for_failed_replicated_fetches_ms>500</max_postpone_time_for_failed_replicated_fetches_ms>
            </replicated_merge_tree>""";

    private static final String READY = "ready";

    private final Credentials account =
            new Credentials("hapax", UUID.randomUUID().toString());
    private final Path directory = Files.createTempDirectory("hapax-replicas");
    final TestZooKeeper zooKeeper = new TestZooKeeper(directory.resolve("zookeeper"));
    private final List<Process> processes = new ArrayList<>();
    private final List<Replica> replicas = new ArrayList<>();
    private final int shards;
    private final int perShard;
    private final Duration timeout;
    private List<String> program = List.of();

    private record Replica(int shard, String name, int httpPort, int tcpPort) {}

    /** @param timeout after which the others give up on a silent replica */
    LocalReplicas(int shards, int perShard, Duration timeout) throws IOException, InterruptedException {
        this.perShard = perShard;
        this.timeout = timeout;
        this.shards = shards;
        List<Integer> ports = freePorts(2 * shards * perShard);
        for (int i = 0; i < shards * perShard; i++) {
            replicas.add(new Replica(i / perShard, "replica-" + i, ports.get(2 * i), ports.get(2 * i + 1)));
        }
    }

    /** One shard with ClickHouse's default timeouts, once it listens; empty where chDB cannot be patched. */
    public static Optional<LocalReplicas> ofOneShard(int replicas) throws IOException, InterruptedException {
        Optional<List<String>> command = PatchedChdb.command();
        if (command.isEmpty()) {
            return Optional.empty();
        }
        var started = new LocalReplicas(1, replicas, DEFAULT_TIMEOUT);
        started.start(command.get());
        return Optional.of(started);
    }

    /** Returns once every replica listens. */
    void start(List<String> command) throws IOException {
        program = command;
        for (Replica replica : replicas) {
            processes.add(launch(replica));
        }
        for (int i = 0; i < replicas.size(); i++) {
            awaitListening(i);
        }
    }

    private void awaitListening(int replica) throws IOException {
        Process process = processes.get(replica);
        Path home = directory.resolve(replicas.get(replica).name());
        patiently().until(() -> Files.exists(home.resolve(READY)) || !process.isAlive());
        if (!process.isAlive()) {
            throw new IOException("A replica did not start: " + Files.readString(home.resolve("log")));
        }
        Files.delete(home.resolve(READY));
    }

    void signal(int replica, Signal signal) throws IOException {
        signal.sendTo(processes.get(replica).pid());
        if (signal == Signal.KILL) {
            processes.get(replica).onExit().join();
        }
    }

    /** Lets the replica finish its work and end, as a server does on SIGTERM. */
    void shutDown(int replica) throws IOException {
        processes.get(replica).getOutputStream().close();
        processes.get(replica).onExit().join();
    }

    /** Wakes the replica, or starts it again on its files. */
    void bringBack(int replica) throws IOException {
        if (processes.get(replica).isAlive()) {
            signal(replica, Signal.CONT);
        } else {
            processes.set(replica, launch(replicas.get(replica)));
            awaitListening(replica);
        }
    }

    private Process launch(Replica replica) throws IOException {
        Path home = Files.createDirectories(directory.resolve(replica.name()));
        Files.writeString(home.resolve("config.xml"), config(replica));
        List<String> command = new ArrayList<>(program);
        command.addAll(List.of(
                String.valueOf(replica.httpPort()),
                "--config-file=" + home.resolve("config.xml"),
                "--path=" + home.resolve("data"),
                // The last query reads a pipe that closes when this JVM ends.
                "--query=SYSTEM START LISTEN HTTP; SYSTEM START LISTEN TCP; SELECT 1 INTO OUTFILE '" + READY + "';"
                        + " SELECT count() FROM file('/dev/stdin', LineAsString)"));
        return new ProcessBuilder(command)
                .directory(home.toFile())
                .redirectErrorStream(true)
                .redirectOutput(home.resolve("log").toFile())
                .start();
    }

    private String config(Replica replica) throws IOException {
        String config = IOUtils.resourceToString("/io/hapax/replicas/config.xml", UTF_8);
        Map<String, Object> values = Map.of(
                "interserver_host",
                PatchedChdb.INTERSERVER_HOST,
                "tcp_port",
                replica.tcpPort(),
                "shard",
                replica.shard(),
                "replica",
                replica.name(),
                "cluster",
                cluster(),
                "zookeeper",
                zooKeeper.config(replica.name(), timeout),
                "fetches",
                timeout.equals(DEFAULT_TIMEOUT) ? "" : QUICK_FETCHES,
                "password",
                account.password());
        for (var value : values.entrySet()) {
            config =
                    config.replace("${" + value.getKey() + "}", value.getValue().toString());
        }
        return config;
    }

    private String cluster() {
        String address =
                "<replica><host>127.0.0.1</host><port>%d</port><user>%s</user><password>%s</password></replica>";
        return IntStream.range(0, shards)
                .mapToObj(shard -> replicasOf(shard).stream()
                        .map(replica -> address.formatted(replica.tcpPort(), account.user(), account.password()))
                        .collect(joining("", "<shard><internal_replication>true</internal_replication>", "</shard>")))
                .collect(joining("", "<" + CLUSTER + ">", "</" + CLUSTER + ">"));
    }

    private List<Replica> replicasOf(int shard) {
        return replicas.subList(shard * perShard, (shard + 1) * perShard);
    }

    /** Each port stays taken while the rest are chosen, so that all differ. */
    private static List<Integer> freePorts(int count) throws IOException {
        try (var socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            List<Integer> ports = count == 1 ? new ArrayList<>() : freePorts(count - 1);
            ports.add(socket.getLocalPort());
            return ports;
        }
    }

    public Credentials account() {
        return account;
    }

    public List<URI> urls(int shard) {
        return replicasOf(shard).stream()
                .map(replica -> URI.create("http://127.0.0.1:" + replica.httpPort()))
                .toList();
    }

    @Override
    public void close() {
        processes.forEach(process -> process.destroyForcibly().onExit().join());
        zooKeeper.close();
        FileUtils.deleteQuietly(directory.toFile());
    }
}
