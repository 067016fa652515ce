package io.hapax.cli;

import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Credentials;
import io.hapax.clickhouse.Request;
import io.hapax.server.GatewayOptions.Upstream;
import io.vertx.core.Vertx;
import io.vertx.core.VertxOptions;
import io.vertx.core.file.FileSystemOptions;
import java.io.IOException;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.UnknownHostException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Optional;
import javax.net.ssl.SSLException;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.jspecify.annotations.Nullable;

/** A command's connection to whatever speaks ClickHouse's HTTP interface: a server, or a gateway. */
final class Link implements AutoCloseable {

    private static final Duration PROBE_TIMEOUT = Duration.ofSeconds(20);

    final ClickHouse server;
    private final Vertx vertx;

    /** The options that describe a link, by their flags. */
    record Flags(String url, String user, String password, String certificates) {}

    Link(Upstream target) {
        vertx = Vertx.vertx(new VertxOptions()
                .setEventLoopPoolSize(1)
                .setUseDaemonThread(true)
                .setFileSystemOptions(new FileSystemOptions().setClassPathResolvingEnabled(false)));
        server = new ClickHouse(vertx, target.url(), target.account(), target.trustedCertificates());
    }

    /** Empty if an option is malformed. A malformed URL is not quoted, since it may hold a password. */
    static Optional<Upstream> target(
            String url, Credentials account, @Nullable Path certificates, Flags flags, Problems problems) {
        if (certificates != null) {
            Pem.checkCertificates(flags.certificates, certificates, problems);
        }
        Optional<URI> parsed = parse(url);
        if (url.contains("@") || url.contains("?")) {
            problems.add(
                    flags.url,
                    "leave credentials and parameters out of the URL; set %s and %s"
                            .formatted(Arguments.variableOf(flags.user), Arguments.variableOf(flags.password)));
        } else if (parsed.isEmpty()) {
            problems.add(flags.url, "give a URL of the form http://host:port or https://host:port");
        }
        return parsed.filter(any -> !problems.has(flags.url) && !problems.has(flags.certificates))
                .map(address -> new Upstream(address, account, certificates));
    }

    static Optional<URI> parse(String url) {
        try {
            return Optional.of(new URI(url))
                    .filter(uri -> url.matches("(?i)https?://.*") && uri.getHost() != null && uri.getPort() <= 65_535);
        } catch (URISyntaxException malformed) {
            return Optional.empty();
        }
    }

    /** Logs in, and blames the option that waiting would not mend. Returns why it failed, if waiting might. */
    static Optional<String> probe(Upstream target, Flags flags, Problems problems) {
        String notClickHouse =
                target.url() + " is not an HTTP interface of ClickHouse or Hapax; check the host and port";
        try (var link = new Link(target)) {
            if (!link.server
                    .text(Request.of("SELECT 1 FORMAT TSV").timeout(PROBE_TIMEOUT))
                    .equals("1")) {
                problems.add(flags.url, notClickHouse);
            }
        } catch (ClickHouseException error) {
            if (error.isLoginRefused()) {
                problems.add(
                        flags.password,
                        "the account '%s' cannot log in; set %s and %s to those of a ClickHouse account"
                                .formatted(
                                        target.account().user(),
                                        Arguments.variableOf(flags.user),
                                        Arguments.variableOf(flags.password)));
            } else if (target.url().getPath().length() > 1 && error.status() / 100 == 4) {
                // Newer releases take a path for a database and a table.
                problems.add(flags.url, notClickHouse);
            }
        } catch (IOException failure) {
            String reason = String.valueOf(failure.getMessage());
            if (ExceptionUtils.indexOfType(failure, UnknownHostException.class) >= 0) {
                problems.add(flags.url, "the host " + target.url().getHost() + " is unknown; check its spelling");
            } else if (ExceptionUtils.indexOfType(failure, SSLException.class) >= 0) {
                problems.add(
                        flags.url,
                        "no trusted TLS connection to %s; use http:// for a plain port, or name its certificate in %s"
                                .formatted(target.url(), flags.certificates));
            } else if (reason.matches("(?s)HTTP ([234]..|501).*")) {
                problems.add(flags.url, notClickHouse);
            } else {
                return Optional.of(reason);
            }
        }
        return Optional.empty();
    }

    @Override
    public void close() {
        vertx.close().await();
    }
}
