package io.hapax.embedded;

import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Restarts the embedded ClickHouse whenever it dies, with the same address and account. Thread-safe. */
public final class SupervisedEngine implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(SupervisedEngine.class);
    private static final Executor AFTER_A_PAUSE = CompletableFuture.delayedExecutor(1, TimeUnit.SECONDS);

    private final Path directory;
    private final EmbeddedFunctions functions;
    private EmbeddedClickHouse engine;
    private boolean closed;

    public SupervisedEngine(Path directory, EmbeddedFunctions functions) throws IOException {
        this.functions = functions;
        this.directory = directory;
        this.engine = start(0);
        restartOnExit();
    }

    private EmbeddedClickHouse start(int port) throws IOException {
        return EmbeddedClickHouse.start(directory, new EmbeddedClickHouse.Options(port, "", functions.account()));
    }

    public synchronized EmbeddedClickHouse current() {
        return engine;
    }

    private void restartOnExit() {
        var unused = engine.onExit().thenRunAsync(this::restart, AFTER_A_PAUSE);
    }

    private synchronized void restart() {
        if (closed) {
            return;
        }
        LOG.warn("The embedded ClickHouse has ended; starting it again");
        try {
            engine = start(engine.url().getPort());
        } catch (EngineException | IOException failure) {
            LOG.error("{}", failure.getMessage());
        }
        restartOnExit();
    }

    @Override
    public synchronized void close() {
        closed = true;
        engine.close();
    }
}
