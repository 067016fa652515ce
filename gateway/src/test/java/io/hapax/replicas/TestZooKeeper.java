package io.hapax.replicas;

import java.io.File;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.zookeeper.server.ServerCnxnFactory;
import org.apache.zookeeper.server.ZKDatabase;
import org.apache.zookeeper.server.ZooKeeperServer;

/** A ZooKeeper of one node, in this JVM and on loopback. */
public final class TestZooKeeper implements AutoCloseable {
    private final ServerCnxnFactory listener;

    public TestZooKeeper(Path directory) throws IOException, InterruptedException {
        // It is never restarted, so nothing needs to reach the disk.
        System.setProperty("zookeeper.forceSync", "no");
        File data = Files.createDirectories(directory).toFile();
        listener = ServerCnxnFactory.createFactory(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        listener.startup(new ZooKeeperServer(data, data, ZooKeeperServer.DEFAULT_TICK_TIME));
    }

    /** The element for one engine's {@code config.xml}. Engines share a UUID, so each needs its own path for sessions. */
    public String config(String engine) {
        return """
                <zookeeper>
                  <node><host>127.0.0.1</host><port>%d</port></node><sessions_path>/sessions/%s</sessions_path>
                </zookeeper>""".formatted(listener.getLocalPort(), engine);
    }

    public ZKDatabase nodes() {
        return listener.getZooKeeperServer().getZKDatabase();
    }

    @Override
    public void close() {
        listener.shutdown();
    }
}
