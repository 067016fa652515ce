package io.hapax.server;

import io.hapax.clickhouse.Credentials;
import io.hapax.http.ServerOptions;
import io.hapax.kafka.SourceOptions;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * How a gateway runs.
 *
 * @param port 0 for any free one
 * @param advertised where other gateways reach it; null for the address that it listens on
 * @param data for the gateway's files, and the embedded ClickHouse's
 * @param upstream null for an embedded ClickHouse
 * @param commitTimeout how long ClickHouse may be silent before a commit's outcome counts as unknown
 */
public record GatewayOptions(
        String host,
        int port,
        ServerOptions.@Nullable Tls tls,
        @Nullable URI advertised,
        Path data,
        @Nullable Upstream upstream,
        Duration commitTimeout,
        SourceOptions sources) {
    public static final int DEFAULT_COMMIT_TIMEOUT_SECONDS = 60;

    /**
     * A ClickHouse server, or the replicas of one shard, and the service account on it.
     *
     * @param trustedCertificates a PEM file to trust for HTTPS, in place of the JVM's authorities
     */
    public record Upstream(
            List<URI> replicas,
            Credentials account,
            @Nullable Path trustedCertificates) {
        public Upstream(URI url, Credentials account, @Nullable Path trustedCertificates) {
            this(List.of(url), account, trustedCertificates);
        }

        /** The replica to begin with. */
        public URI url() {
            return replicas.get(0);
        }
    }

    /** On any free port of the loopback address. */
    public static GatewayOptions local(Path data, @Nullable Upstream upstream) {
        return new GatewayOptions(
                "127.0.0.1",
                0,
                null,
                null,
                data,
                upstream,
                Duration.ofSeconds(DEFAULT_COMMIT_TIMEOUT_SECONDS),
                SourceOptions.DEFAULT);
    }
}
