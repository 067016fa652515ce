package io.hapax.testing;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;

/**
 * Two engines that form a cluster of two shards, with the same accounts. Gateways connect to the first. The
 * {@link ManualsAccount} may use the databases whose names begin with {@code sharded_}, and the accounts' own.
 *
 * <ul>
 *   <li>The cluster {@code both} gives them the weights 1 and 2.
 *   <li>The cluster {@code first} has the first alone.
 *   <li>The cluster {@code growing} has the first alone, until {@link #grow}.
 *   <li>The cluster {@code copies} has one shard, of which each is a copy.
 * </ul>
 */
public final class TestShards implements AutoCloseable {
    private static final String PASSWORD = "sameOnEveryShard1";

    private final List<TestEngine> engines = new ArrayList<>();
    private final Path directory;
    private final List<Integer> ports;

    public TestShards(Path directory) throws IOException {
        this.directory = directory;
        try (var one = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
                var other = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            ports = List.of(one.getLocalPort(), other.getLocalPort());
        }
        String clusters = """
                <remote_servers>
                  <both><shard>%1$s</shard><shard><weight>2</weight>%2$s</shard></both>
                  <first><shard>%1$s</shard></first>
                  <copies><shard>%1$s%2$s</shard></copies>
                </remote_servers>""".formatted(replica(ports.get(0)), replica(ports.get(1)));
        defineGrowing(1);
        for (int port : ports) {
            Path own = Files.createDirectories(directory.resolve("shard-" + (engines.size() + 1)));
            Files.writeString(own.resolve("password"), PASSWORD);
            ManualsAccount.addTo(own, List.of("sharded_*", Account.DATABASE), "operations.md", "clusters.md");
            engines.add(listening(
                    TestEngine.own(own, ManualsAccount.STRICT + "<tcp_port>" + port + "</tcp_port>" + clusters)));
        }
    }

    private void defineGrowing(int shards) throws IOException {
        Files.writeString(
                Files.createDirectories(directory.resolve("shard-1/config.d")).resolve("growing.xml"),
                ports.stream()
                        .limit(shards)
                        .map(port -> "<shard>" + replica(port) + "</shard>")
                        .collect(Collectors.joining(
                                "",
                                "<clickhouse><remote_servers><growing>",
                                "</growing></remote_servers></clickhouse>")));
    }

    /** Adds the second engine to the cluster {@code growing}. The first reads its configuration only when it starts. */
    public void grow() throws IOException {
        defineGrowing(2);
        restart(first());
    }

    private static String replica(int port) {
        return "<replica><host>127.0.0.1</host><port>%d</port><user>hapax</user><password>%s</password></replica>"
                .formatted(port, PASSWORD);
    }

    private static TestEngine listening(TestEngine engine) {
        Http.to(engine.url()).as("listener", "listener-secret").query("SYSTEM START LISTEN TCP");
        return engine;
    }

    public TestEngine first() {
        return engines.get(0);
    }

    public TestEngine second() {
        return engines.get(1);
    }

    public void onBoth(String sql) {
        engines.forEach(engine -> engine.query(sql));
    }

    public void restartSecond() {
        restart(second());
    }

    public void restart(TestEngine shard) {
        shard.restart();
        listening(shard);
    }

    @Override
    public void close() {
        engines.forEach(TestEngine::close);
    }
}
