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
    private static TestGateway shared;

    private final Gateway gateway;
    private final TestEngine engine;

    private TestGateway(TestEngine engine, GatewayOptions options) {
        this.engine = engine;
        try {
            this.gateway = new Gateway(options);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    /** The one in front of {@link TestEngine#shared()}. It ends with the JVM. */
    public static synchronized TestGateway shared() {
        if (shared == null) {
            try {
                Path data = Files.createTempDirectory(Files.createDirectories(Path.of("target")), "gateway");
                shared = own(TestEngine.shared(), TestEngine.shared().url(), data);
            } catch (IOException failure) {
                throw new UncheckedIOException(failure);
            }
        }
        return shared;
    }

    /** One that reaches the engine at that URL, which may be a {@link FaultyLink}'s. */
    public static TestGateway own(TestEngine engine, URI upstream, Path data) {
        return own(engine, upstream, data, UnaryOperator.identity());
    }

    public static TestGateway own(TestEngine engine, URI upstream, Path data, UnaryOperator<GatewayOptions> change) {
        var account = new Credentials(engine.user(), engine.password());
        return new TestGateway(
                engine, change.apply(GatewayOptions.local(data, new GatewayOptions.Upstream(upstream, account, null))));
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
    public void close() {
        gateway.close();
    }
}
