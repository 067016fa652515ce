package io.hapax.load.soak;

import io.hapax.testing.Fault;
import io.hapax.testing.FaultyLink;
import io.hapax.testing.FaultyLink.Trap;
import io.hapax.testing.GatewayCalls;
import io.hapax.testing.GatewayProcess;
import io.hapax.testing.TestEngine;
import io.hapax.testing.Usage;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Random;
import org.apache.commons.io.FileUtils;

/** A guarded table, and its ClickHouse, faulty link and gateway. */
final class SingleGateway implements Deployment {
    final FaultyLink link;
    final Usage usage;
    final Path data;
    final Maintenance maintenance;

    /** Chooses the details of each fault. */
    final Random random;

    private final Path directory;
    private final TestEngine engine;
    private volatile GatewayProcess gateway;

    SingleGateway(Path directory, Random random) {
        this.directory = directory;
        this.random = random;
        this.engine = TestEngine.own(directory.resolve("clickhouse"));
        this.link = FaultyLink.to(engine.url());
        this.data = directory.resolve("gateway");
        this.usage = Usage.create(engine);
        this.maintenance = new Maintenance(this);
        this.gateway = new GatewayProcess(engine, link.url(), data);
        Runtime.getRuntime().addShutdownHook(new Thread(this::close));
        guard(usage.table(), "id");
    }

    @Override
    public URI url() {
        return gateway.url();
    }

    @Override
    public TestEngine engine() {
        return engine;
    }

    @Override
    public List<SoakTable> tables() {
        return List.of(SoakTable.ofUsage(usage.table(), List.of(usage)));
    }

    @Override
    public Usage usage() {
        return usage;
    }

    @Override
    public Clients.Pace pace() {
        return new Clients.Pace(3, PATIENCE, Duration.ofMillis(200), Duration.ofSeconds(1));
    }

    /** Returns when the next commit has met the fault. */
    Trap atNextCommit(Fault fault) {
        return sprung(link.once(usage::isCommit, fault));
    }

    Trap atNext(String text, Fault fault) {
        return sprung(link.once(text, fault));
    }

    private static Trap sprung(Trap trap) {
        GatewayCalls.patiently().until(trap::isSprung);
        return trap;
    }

    String viewTarget() {
        return usage.database() + "."
                + engine.query("SELECT concat('`', name, '`') FROM system.tables WHERE database = '" + usage.database()
                        + "' AND engine = 'SummingMergeTree'");
    }

    void killGateway() {
        gateway.kill();
    }

    void startGateway() {
        gateway = new GatewayProcess(engine, link.url(), data);
    }

    @Override
    public void close() {
        killGateway();
        link.close();
        engine.close();
        FileUtils.deleteQuietly(directory.toFile());
    }
}
