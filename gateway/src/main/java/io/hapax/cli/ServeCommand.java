package io.hapax.cli;

import io.hapax.doctor.Finding;
import io.hapax.http.ServerOptions;
import io.hapax.kafka.SourceOptions;
import io.hapax.server.Gateway;
import io.hapax.server.GatewayOptions;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
        name = "serve",
        description =
                "Runs the gateway until it is stopped. Without --clickhouse, an embedded ClickHouse runs under --data.")
final class ServeCommand implements Subcommand {
    private static final Duration EXAMINATION_PAUSE = Duration.ofSeconds(1);

    @Option(
            names = "--host",
            paramLabel = "ADDRESS",
            description = "The address to listen on (default: ${DEFAULT-VALUE}).")
    String host = "127.0.0.1";

    @Option(
            names = "--port",
            paramLabel = "PORT",
            description = "The port to listen on, 0 for any (default: ${DEFAULT-VALUE}).")
    int port = 8124;

    @Option(
            names = "--advertise",
            paramLabel = "URL",
            description = "Where gateways on other hosts reach this one (default: the address that it listens on).")
    @Nullable
    String advertise;

    @Option(names = "--data", paramLabel = "DIR", description = "For the gateway's files (default: ${DEFAULT-VALUE}).")
    Path data = Path.of("hapax-data");

    @Mixin
    ClickHouseOptions clickHouse = new ClickHouseOptions();

    @Option(names = "--tls-certificate", paramLabel = "PEM", description = "Serves HTTPS with this certificate.")
    @Nullable
    Path certificate;

    @Option(names = "--tls-key", paramLabel = "PEM", description = "The certificate's private key.")
    @Nullable
    Path key;

    @Option(
            names = "--commit-timeout",
            paramLabel = "SECONDS",
            description =
                    "How long ClickHouse may be silent before the gateway checks what an insert stored (default: ${DEFAULT-VALUE}).")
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
            description = "The only bootstrap servers that sources may name (default: any, but without secrets).")
    Set<String> brokers = new HashSet<>();

    private SourceOptions sources = SourceOptions.DEFAULT;

    @Override
    public void check(Problems problems) {
        problems.requireWithin("--port", port, 0, 65_535);
        problems.requireWithin("--commit-timeout", commitTimeout, 1, 86_400);
        checkAddress(problems);
        if (advertise != null) {
            problems.requireGatewayUrl("--advertise", advertise);
        }
        checkData(problems);
        checkTls(problems);
        checkClickHouse(problems);
        checkSources(problems);
    }

    private void checkSources(Problems problems) {
        if (secretDirectory != null && !Files.isDirectory(secretDirectory)) {
            problems.add("--secrets-dir", "there is no directory " + secretDirectory + "; check the path");
        }
        try {
            sources = new SourceOptions(secretPrefix, secretDirectory, Set.copyOf(brokers));
        } catch (IllegalArgumentException tooShort) {
            problems.add(
                    "--secrets-prefix", String.valueOf(tooShort.getMessage()).replace("--secrets-prefix ", ""));
        }
    }

    private void checkAddress(Problems problems) {
        if (!canListen(0)) {
            problems.add("--host", host + " is not an address of this machine; give 127.0.0.1, or 0.0.0.0 for all");
        } else if (!problems.has("--port") && !canListen(port)) {
            problems.add("--port", port + " is in use, or not open to this user; free it or choose another");
        }
    }

    @SuppressWarnings("AddressSelection") // The server binds the name's first address too.
    private boolean canListen(int trialPort) {
        try (var socket = new ServerSocket()) {
            socket.bind(new InetSocketAddress(host, trialPort));
            return true;
        } catch (IOException taken) {
            return false;
        }
    }

    private void checkData(Problems problems) {
        Path existing = data.toAbsolutePath();
        while (existing != null && !Files.exists(existing)) {
            existing = existing.getParent();
        }
        if (existing != null && !(Files.isDirectory(existing) && Files.isWritable(existing))) {
            problems.add("--data", existing + " is not a directory that this user can write to; choose another");
        }
    }

    private void checkTls(Problems problems) {
        if (certificate != null) {
            Pem.checkCertificates("--tls-certificate", certificate, problems);
        }
        if (key != null) {
            Pem.checkKey("--tls-key", key, problems);
        }
        if ((certificate == null) != (key == null)) {
            problems.add(
                    key == null ? "--tls-key" : "--tls-certificate", "missing; HTTPS needs a certificate and its key");
        }
    }

    /** A server that is down gets only a warning, since the gateway waits for it. */
    private void checkClickHouse(Problems problems) {
        clickHouse
                .check(problems)
                .forEach((url, reason) -> problems.warn("nothing answers at " + url + " (" + reason + "). "
                        + (clickHouse.replicas().size() == 1 ? "Inserts fail until it does; start" : "Start")
                        + " ClickHouse, or correct --clickhouse"));
        if (clickHouse.urls == null && !clickHouse.password.isEmpty()) {
            problems.warn("the service account is not used without --clickhouse; the embedded ClickHouse has its own");
        }
    }

    @Override
    public int run(Terminal terminal) throws IOException, InterruptedException {
        List<URI> unexamined = examine(clickHouse.replicas(), terminal);
        try (var gateway = new Gateway(options())) {
            Runtime.getRuntime().addShutdownHook(new Thread(gateway::close, "hapax-stop"));
            terminal.say("Hapax is listening on " + gateway.url());
            terminal.say("Its console is " + gateway.url() + "/admin/");
            while (!unexamined.isEmpty()) {
                Thread.sleep(EXAMINATION_PAUSE.toMillis());
                unexamined = examine(unexamined, terminal);
            }
            Thread.currentThread().join();
        }
        return Main.OK;
    }

    /**
     * Runs the doctor's checks, and returns the servers that did not answer.
     *
     * @throws IOException if the gateway could not keep its promises on one of them
     */
    private List<URI> examine(List<URI> replicas, Terminal terminal) throws IOException {
        var down = new ArrayList<URI>();
        for (URI replica : replicas) {
            List<Finding> findings = List.of();
            try {
                findings = clickHouse.examine(replica, Optional.empty());
            } catch (IOException noAnswer) {
                down.add(replica);
            }
            for (Finding finding : findings) {
                String text = replica + ": " + finding.text()
                        + finding.statements().stream().map(sql -> "\n  " + sql).collect(Collectors.joining());
                if (finding.severity() == Finding.Severity.ERROR) {
                    throw new IOException(text);
                }
                if (finding.needsAttention()) {
                    terminal.complain("warning: " + text);
                }
            }
        }
        return down;
    }

    private GatewayOptions options() {
        return new GatewayOptions(
                host,
                port,
                certificate == null || key == null ? null : new ServerOptions.Tls(certificate, key),
                advertise == null ? null : URI.create(advertise),
                data,
                clickHouse.upstream(),
                Duration.ofSeconds(commitTimeout),
                sources);
    }
}
