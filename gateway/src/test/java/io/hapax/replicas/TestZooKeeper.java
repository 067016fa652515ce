package io.hapax.replicas;

import java.io.File;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import org.apache.zookeeper.server.ServerCnxnFactory;
import org.apache.zookeeper.server.ZKDatabase;
import org.apache.zookeeper.server.ZooKeeperServer;

/** A ZooKeeper of one node, in this JVM and on loopback. */
public final class TestZooKeeper implements AutoCloseable {
    /** Sessions expire on a tick. */
    private static final int TICK_MILLIS = 500;

    private static final int MAX_SESSION_MILLIS = 60_000;

    private final File data;
    private final int port;
    private ServerCnxnFactory listener;

    public TestZooKeeper(Path directory) throws IOException, InterruptedException {
        // Its JVM never dies, so nothing needs to reach the disk.
        System.setProperty("zookeeper.forceSync", "no");
        data = Files.createDirectories(directory).toFile();
        listen(0);
        port = listener.getLocalPort();
    }

    private void listen(int wantedPort) throws IOException, InterruptedException {
        listener =
                ServerCnxnFactory.createFactory(new InetSocketAddress(InetAddress.getLoopbackAddress(), wantedPort), 0);
        var server = new ZooKeeperServer(data, data, TICK_MILLIS);
        server.setMaxSessionTimeout(MAX_SESSION_MILLIS);
        listener.startup(server);
    }

    /** The element for one engine's {@code config.xml}. Engines share a UUID, so each needs its own path for sessions. */
    public String config(String engine) {
        return config(engine, LocalReplicas.DEFAULT_TIMEOUT);
    }

    String config(String engine, Duration sessionTimeout) {
        return """
                <zookeeper>
                  <node><host>127.0.0.1</host><port>%d</port></node><sessions_path>/sessions/%s</sessions_path>
                  <session_timeout_ms>%d</session_timeout_ms>
                </zookeeper>""".formatted(port, engine, sessionTimeout.toMillis());
    }

    public ZKDatabase nodes() {
        return listener.getZooKeeperServer().getZKDatabase();
    }

    /** Starts it again after {@link #close}, with its nodes and sessions. */
    void restart() throws IOException, InterruptedException {
        listen(port);
    }

    @Override
    public void close() {
        listener.shutdown();
    }
}
