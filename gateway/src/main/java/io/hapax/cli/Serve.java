package io.hapax.cli;

import io.hapax.clickhouse.Credentials;
import io.hapax.http.ServerOptions;
import io.hapax.kafka.SourceOptions;
import io.hapax.server.Gateway;
import io.hapax.server.GatewayOptions;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "serve", description = "Runs the gateway until it is stopped.", sortOptions = false)
final class Serve implements Callable<Integer> {
    @Option(names = "--host", description = "The address to listen on (default: ${DEFAULT-VALUE}).")
    String host = "127.0.0.1";

    @Option(names = "--port", description = "The port to listen on, 0 for any (default: ${DEFAULT-VALUE}).")
    int port = 8124;

    @Option(names = "--data", paramLabel = "DIR", description = "For the gateway's files (default: ${DEFAULT-VALUE}).")
    Path data = Path.of("hapax-data");

    @Option(
            names = "--clickhouse",
            paramLabel = "URL",
            description = "ClickHouse's HTTP address. Without it, an embedded ClickHouse runs under DIR.")
    @Nullable
    URI clickhouse;

    @Option(names = "--clickhouse-user", paramLabel = "NAME", description = "The service account (default: default).")
    String user = "default";

    @Option(
            names = "--clickhouse-password",
            paramLabel = "TEXT",
            description = "Its password. Prefer the variable, which other users cannot see.")
    String password = "";

    @Option(names = "--clickhouse-ca", paramLabel = "PEM", description = "Certificates to trust for an https URL.")
    @Nullable
    Path trustedCertificates;

    @Option(names = "--tls-certificate", paramLabel = "PEM", description = "Serves HTTPS with this certificate.")
    @Nullable
    Path certificate;

    @Option(names = "--tls-key", paramLabel = "PEM", description = "The certificate's private key.")
    @Nullable
    Path key;

    @Option(
            names = "--commit-timeout",
            paramLabel = "SECONDS",
            description = "How long ClickHouse may be silent before an insert is in doubt (default: ${DEFAULT-VALUE}).")
    int commitTimeout = GatewayOptions.DEFAULT_COMMIT_TIMEOUT_SECONDS;

    @Option(
            names = "--secrets-prefix",
            paramLabel = "TEXT",
            description = "Kafka sources may read the variables that start with this (default: ${DEFAULT-VALUE}).")
    String secretPrefix = SourceOptions.DEFAULT.secretPrefix();

    @Option(names = "--secrets-dir", paramLabel = "DIR", description = "Kafka sources may read the files in it.")
    @Nullable
    Path secretDirectory;

    @Option(
            names = "--kafka-brokers",
            paramLabel = "HOST:PORT",
            split = ",",
            description = "The only bootstrap servers that sources may name (default: any).")
    Set<String> brokers = new HashSet<>();

    @Override
    public Integer call() throws IOException, InterruptedException {
        var gateway = new Gateway(options());
        Runtime.getRuntime().addShutdownHook(new Thread(gateway::close, "hapax-stop"));
        System.out.println("Hapax is listening on " + gateway.url());
        Thread.currentThread().join();
        return 0;
    }

    private GatewayOptions options() {
        if (port < 0 || port > 65_535) {
            throw new IllegalArgumentException("--port must be from 0 to 65535, not " + port);
        }
        if (commitTimeout < 1) {
            throw new IllegalArgumentException("--commit-timeout must be at least 1, not " + commitTimeout);
        }
        if ((certificate == null) != (key == null)) {
            throw new IllegalArgumentException("--tls-certificate and --tls-key go together; give both or neither");
        }
        return new GatewayOptions(
                host,
                port,
                certificate == null || key == null ? null : new ServerOptions.Tls(certificate, key),
                data,
                clickhouse == null
                        ? null
                        : new GatewayOptions.Upstream(clickhouse, new Credentials(user, password), trustedCertificates),
                Duration.ofSeconds(commitTimeout),
                new SourceOptions(secretPrefix, secretDirectory, Set.copyOf(brokers)));
    }
}
