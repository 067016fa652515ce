package io.hapax.replicas;

import static io.hapax.testing.GatewayCalls.patiently;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import io.hapax.clickhouse.Credentials;
import io.hapax.embedded.PatchedChdb;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.stream.IntStream;
import org.apache.commons.io.FileUtils;
import org.apache.commons.io.IOUtils;

/** Shards of two replicas, each a {@link PatchedChdb} process, and their ZooKeeper. The processes end with this JVM. */
final class LocalReplicas implements AutoCloseable {
    static final String CLUSTER = "test";

    private static final int REPLICAS = 2;
    private static final String READY = "ready";

    private final Credentials account =
            new Credentials("hapax", UUID.randomUUID().toString());
    private final Path directory = Files.createTempDirectory("hapax-replicas");
    private final TestZooKeeper zooKeeper = new TestZooKeeper(directory.resolve("zookeeper"));
    private final List<Process> processes = new ArrayList<>();
    private final List<Replica> replicas = new ArrayList<>();
    private final int shards;

    private record Replica(int shard, String name, int httpPort, int tcpPort) {}

    LocalReplicas(int shards) throws IOException, InterruptedException {
        this.shards = shards;
        List<Integer> ports = freePorts(2 * shards * REPLICAS);
        for (int i = 0; i < shards * REPLICAS; i++) {
            replicas.add(new Replica(i / REPLICAS, "replica-" + i, ports.get(2 * i), ports.get(2 * i + 1)));
        }
    }

    /** Returns once every replica listens. */
    void start(List<String> command) throws IOException {
        for (Replica replica : replicas) {
            processes.add(launch(command, replica));
        }
        for (int i = 0; i < replicas.size(); i++) {
            Process process = processes.get(i);
            Path home = directory.resolve(replicas.get(i).name());
            patiently().until(() -> Files.exists(home.resolve(READY)) || !process.isAlive());
            if (!process.isAlive()) {
                throw new IOException("A replica did not start: " + Files.readString(home.resolve("log")));
            }
        }
    }

    private Process launch(List<String> program, Replica replica) throws IOException {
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
                "interserver_host", PatchedChdb.INTERSERVER_HOST,
                "tcp_port", replica.tcpPort(),
                "shard", replica.shard(),
                "replica", replica.name(),
                "cluster", cluster(),
                "zookeeper", zooKeeper.config(replica.name()),
                "password", account.password());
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
        return replicas.subList(shard * REPLICAS, (shard + 1) * REPLICAS);
    }

    /** Each port stays taken while the rest are chosen, so that all differ. */
    private static List<Integer> freePorts(int count) throws IOException {
        try (var socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            List<Integer> ports = count == 1 ? new ArrayList<>() : freePorts(count - 1);
            ports.add(socket.getLocalPort());
            return ports;
        }
    }

    Credentials account() {
        return account;
    }

    List<URI> urls(int shard) {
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
