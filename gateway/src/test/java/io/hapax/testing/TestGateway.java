package io.hapax.testing;

import io.hapax.clickhouse.Credentials;
import io.hapax.server.Gateway;
import io.hapax.server.GatewayOptions;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.UnaryOperator;

/**
 * A gateway in the test's own JVM. All gateways of one engine share its guards and spread them among themselves, so a test
 * that needs a gateway of its own also needs an engine of its own.
 */
public final class TestGateway implements AutoCloseable, GatewayCalls {
    private static volatile TestGateway shared;

    private final TestEngine engine;
    /** Null while the shared gateway is suspended. */
    private volatile Gateway gateway;

    private TestGateway(TestEngine engine, Gateway gateway) {
        this.engine = engine;
        this.gateway = gateway;
    }

    /** The one in front of {@link TestEngine#shared()}. It ends with the JVM. */
    public static synchronized TestGateway shared() {
        if (shared == null) {
            shared = new TestGateway(TestEngine.shared(), startShared());
        }
        return shared;
    }

    /** One that reaches the engine at that URL, which may be a {@link FaultyLink}'s. */
    public static TestGateway own(TestEngine engine, URI upstream, Path data) {
        return own(engine, upstream, data, UnaryOperator.identity());
    }

    public static TestGateway own(TestEngine engine, URI upstream, Path data, UnaryOperator<GatewayOptions> change) {
        return new TestGateway(engine, start(engine, upstream, data, change));
    }

    /** Leaves an {@link ExternalServer} to other gateways. The shared one starts anew at its next use. */
    static void suspendShared() {
        if (shared != null && shared.gateway != null) {
            shared.gateway.close();
            shared.gateway = null;
        }
    }

    private static Gateway startShared() {
        try {
            Path data = Files.createTempDirectory(Files.createDirectories(Path.of("target")), "gateway");
            return start(TestEngine.shared(), TestEngine.shared().url(), data, UnaryOperator.identity());
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    private static Gateway start(TestEngine engine, URI upstream, Path data, UnaryOperator<GatewayOptions> change) {
        engine.takeTurn();
        var account = new Credentials(engine.user(), engine.password());
        try {
            return new Gateway(
                    change.apply(GatewayOptions.local(data, new GatewayOptions.Upstream(upstream, account, null))));
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    @Override
    public synchronized URI url() {
        if (gateway == null) {
            gateway = startShared();
        }
        return gateway.url();
    }

    @Override
    public TestEngine engine() {
        return engine;
    }

    @Override
    public void close() {
        gateway.close();
    }
}
