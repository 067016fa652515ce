package io.hapax.load.peers;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.load.rig.Child;
import io.hapax.load.rig.Cpu;
import io.hapax.load.rig.Endpoint;
import io.hapax.load.rig.Service;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.commons.io.FileUtils;

/** A running peer and its store's server. Each store has memory for all its keys and never waits for the disk. */
public final class PeerService implements Service {
    private final List<Child> processes = new ArrayList<>();
    private final Path directory;
    private final Endpoint endpoint;
    private final String version;

    /** Returns once the store holds the first {@code keys} billing keys. The directory is deleted at the end. */
    public PeerService(Peer peer, Path directory, Endpoint clickHouse, TableName table, long keys)
            throws IOException, InterruptedException {
        this.directory = directory;
        boolean started = false;
        try {
            int storePort = Endpoint.freePort();
            startStore(peer, storePort, clickHouse.account().password());
            int port = Endpoint.freePort();
            List<String> command = Child.java(
                    List.of("-Xms1g", "-Xmx1g", "-XX:+UseParallelGC", "-XX:+AlwaysPreTouch"),
                    PeerMain.class,
                    peer,
                    port,
                    storePort,
                    clickHouse.url(),
                    table.database(),
                    table.table(),
                    keys);
            Endpoint own = clickHouse.onPort(port);
            Child service = start("peer", command, clickHouse.environment());
            version = new String(service.await(() -> own.send("GET", "/", Map.of(), new byte[0])), UTF_8);
            endpoint = own;
            started = true;
        } finally {
            if (!started) {
                processes.forEach(Child::kill);
            }
        }
    }

    private void startStore(Peer peer, int port, String password) throws IOException, InterruptedException {
        switch (peer) {
            case REDIS -> startServer(port, RedisSet.serverCommand(port).toArray(String[]::new));
            case MONGODB ->
                startServer(port, "mongod", "--bind_ip=127.0.0.1", "--port=" + port, "--dbpath=.", "--nounixsocket");
            case POSTGRESQL -> processes.add(PostgresServer.start(directory, port, password));
            case ROCKSDB, ANTI_JOIN -> {}
        }
    }

    private void startServer(int port, String... command) throws IOException, InterruptedException {
        start("store", List.of(command), Map.of())
                .await(() -> new Socket(InetAddress.getLoopbackAddress(), port))
                .close();
    }

    private Child start(String name, List<String> command, Map<String, String> environment) throws IOException {
        var child = new Child(directory.resolve(name + ".log"), command, environment);
        processes.add(child);
        return child;
    }

    /** The store's; empty if there is none. */
    public String version() {
        return version;
    }

    @Override
    public Endpoint endpoint() {
        return endpoint;
    }

    @Override
    public Cpu cpu() {
        return new Cpu(processes.stream().map(Child::pid).toList());
    }

    /** Of the store's server alone, if it has one. */
    public Cpu storeCpu() {
        return new Cpu(
                processes.stream().limit(processes.size() - 1L).map(Child::pid).toList());
    }

    /** The service goes first, since PostgreSQL waits for its clients. */
    @Override
    public void close() throws IOException {
        for (int i = processes.size() - 1; i >= 0; i--) {
            processes.get(i).close();
        }
        FileUtils.deleteDirectory(directory.toFile());
    }
}
