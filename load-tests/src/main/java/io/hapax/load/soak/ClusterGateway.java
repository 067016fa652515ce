package io.hapax.load.soak;

import io.hapax.load.rig.Endpoint;
import io.hapax.testing.FaultyLink;
import io.hapax.testing.GatewayCalls;
import io.hapax.testing.GatewayProcess;
import io.hapax.testing.Signal;
import io.hapax.testing.TestEngine;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;

/** One gateway of a cluster, which keeps its port and its files from one start to the next. Clients reach it directly. */
final class ClusterGateway implements GatewayCalls, AutoCloseable {
    final FaultyLink toClickHouse;

    /** What it advertises. */
    final FaultyLink fromPeers;

    private final TestEngine engine;
    private final Path data;
    private final URI url;
    private volatile GatewayProcess process;

    ClusterGateway(TestEngine engine, Path data) throws IOException {
        this.engine = engine;
        this.data = data;
        url = URI.create("http://127.0.0.1:" + Endpoint.freePort());
        toClickHouse = FaultyLink.to(engine.url());
        fromPeers = FaultyLink.to(url);
        process = launch();
    }

    private GatewayProcess launch() {
        return new GatewayProcess(
                engine, toClickHouse.url(), data, "--port=" + url.getPort(), "--advertise=" + fromPeers.url());
    }

    void start() {
        process = launch();
    }

    void signal(Signal signal) throws IOException {
        process.signal(signal);
    }

    void kill() {
        process.kill();
    }

    void stop() throws IOException {
        signal(Signal.TERM);
        GatewayCalls.patiently()
                .alias("a gateway ends on SIGTERM")
                .until(() -> ProcessHandle.of(process.pid()).isEmpty());
    }

    @Override
    public URI url() {
        return url;
    }

    @Override
    public TestEngine engine() {
        return engine;
    }

    @Override
    public void close() {
        kill();
        toClickHouse.close();
        fromPeers.close();
    }
}
