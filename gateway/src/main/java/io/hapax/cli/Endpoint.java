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

/** Checks the options that name a server or a gateway, and connects to it. The components are those options' flags. */
record Endpoint(String urlFlag, String userFlag, String passwordFlag, String certificatesFlag) {
    private static final Duration PROBE_TIMEOUT = Duration.ofSeconds(20);
    private static final Vertx VERTX = Vertx.vertx(new VertxOptions()
            .setEventLoopPoolSize(1)
            .setUseDaemonThread(true)
            .setFileSystemOptions(new FileSystemOptions().setClassPathResolvingEnabled(false)));

    static ClickHouse connect(Upstream target) {
        return new ClickHouse(VERTX, target.url(), target.account(), target.trustedCertificates());
    }

    /** Empty if an option is malformed. A malformed URL is not quoted, since it may hold a password. */
    Optional<Upstream> parse(String url, Credentials account, @Nullable Path certificates, Problems problems) {
        if (certificates != null) {
            Pem.checkCertificates(certificatesFlag, certificates, problems);
        }
        Optional<URI> parsed = parseUrl(url);
        if (url.contains("@") || url.contains("?")) {
            problems.add(urlFlag, "leave credentials and parameters out of the URL; set " + loginVariables());
        } else if (parsed.isEmpty()) {
            problems.add(urlFlag, "give a URL of the form http://host:port or https://host:port");
        }
        return parsed.filter(any -> !problems.has(urlFlag) && !problems.has(certificatesFlag))
                .map(address -> new Upstream(address, account, certificates));
    }

    static Optional<URI> parseUrl(String url) {
        try {
            return Optional.of(new URI(url))
                    .filter(uri -> url.matches("(?i)https?://.*") && uri.getHost() != null && uri.getPort() <= 65_535);
        } catch (URISyntaxException malformed) {
            return Optional.empty();
        }
    }

    /** Logs in. Reports a wrong option as a problem, and returns the reason if the server is merely down. */
    Optional<String> probe(Upstream target, Problems problems) {
        String notClickHouse =
                target.url() + " is not an HTTP interface of ClickHouse or Hapax; check the host and port";
        try (ClickHouse server = connect(target)) {
            if (!server.text(Request.of("SELECT 1 FORMAT TSV").timeout(PROBE_TIMEOUT))
                    .equals("1")) {
                problems.add(urlFlag, notClickHouse);
            }
        } catch (ClickHouseException error) {
            if (error.isLoginRefused()) {
                problems.add(
                        passwordFlag,
                        "the account '%s' cannot log in; set %s to those of a ClickHouse account"
                                .formatted(target.account().user(), loginVariables()));
            } else if (target.url().getPath().length() > 1 && error.status() / 100 == 4) {
                // Newer releases take a path for a database and a table.
                problems.add(urlFlag, notClickHouse);
            }
        } catch (IOException failure) {
            String reason = String.valueOf(failure.getMessage());
            if (ExceptionUtils.indexOfType(failure, UnknownHostException.class) >= 0) {
                problems.add(urlFlag, "the host " + target.url().getHost() + " is unknown; check its spelling");
            } else if (ExceptionUtils.indexOfType(failure, SSLException.class) >= 0) {
                problems.add(
                        urlFlag,
                        "no trusted TLS connection to %s; use http:// for a plain port, or name its certificate in %s"
                                .formatted(target.url(), certificatesFlag));
            } else if (reason.matches("(?s)HTTP ([234]..|501).*")) {
                problems.add(urlFlag, notClickHouse);
            } else {
                return Optional.of(reason);
            }
        }
        return Optional.empty();
    }

    private String loginVariables() {
        return Arguments.variableOf(userFlag) + " and " + Arguments.variableOf(passwordFlag);
    }
}
