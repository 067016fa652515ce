package io.hapax.http;

import io.hapax.clickhouse.Credentials;
import java.nio.file.Path;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * Where and how the gateway listens.
 *
 * @param port 0 for any free one
 * @param engine the embedded engine's account, if ClickHouse is the embedded engine
 * @param clientTimeout how long a client may fall silent, within a request or between two
 */
public record ServerOptions(
        String host,
        int port,
        @Nullable Tls tls,
        @Nullable Credentials engine,
        int maxConnections,
        Duration clientTimeout) {
    /** A connection's queues hold up to some 400 KiB outside the budgets, and all of them may take 40% of the heap. */
    private static final int HEAP_BYTES_PER_CONNECTION = 1 << 20;

    /** PEM files. */
    public record Tls(Path certificate, Path key) {}

    /** Admits as many connections as the heap has room for, up to ClickHouse's default of 4096. */
    public ServerOptions(String host, int port, @Nullable Tls tls, @Nullable Credentials engine) {
        this(
                host,
                port,
                tls,
                engine,
                (int) Math.min(4096, Runtime.getRuntime().maxMemory() / HEAP_BYTES_PER_CONNECTION),
                Duration.ofSeconds(60));
    }
}
