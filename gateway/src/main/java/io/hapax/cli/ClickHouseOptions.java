package io.hapax.cli;

import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.Credentials;
import io.hapax.doctor.Doctor;
import io.hapax.doctor.Finding;
import io.hapax.server.GatewayOptions.Upstream;
import io.hapax.store.server.Catalog;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options of the commands that talk to ClickHouse under the service account. */
final class ClickHouseOptions {
    private static final Endpoint ENDPOINT =
            new Endpoint("--clickhouse", "--clickhouse-user", "--clickhouse-password", "--clickhouse-ca");

    @Option(
            names = "--clickhouse",
            paramLabel = "URL",
            description = "ClickHouse's HTTP address, or those of one shard's replicas with commas between them.")
    @Nullable
    String urls;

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

    private List<URI> replicas = List.of();

    /** Logs in to each server. Returns those that do not answer, each with the reason. */
    Map<URI, String> check(Problems problems) {
        var down = new LinkedHashMap<URI, String>();
        if (urls != null) {
            List<Upstream> targets = Stream.of(urls.split(",", -1))
                    .map(String::strip)
                    .distinct()
                    .flatMap(url -> ENDPOINT.parse(url, account(), trustedCertificates, problems).stream())
                    .toList();
            for (Upstream target : targets) {
                ENDPOINT.probe(target, problems).ifPresent(reason -> down.put(target.url(), reason));
            }
            replicas = targets.stream().map(Upstream::url).toList();
        }
        return down;
    }

    List<URI> replicas() {
        return replicas;
    }

    /** Null without {@code --clickhouse}. */
    @Nullable
    Upstream upstream() {
        return replicas.isEmpty() ? null : new Upstream(replicas, account(), trustedCertificates);
    }

    /** @throws IOException if the replica does not answer */
    List<Finding> examine(URI replica, Optional<Doctor.Candidate> candidate) throws IOException {
        try (ClickHouse server = Endpoint.connect(new Upstream(replica, account(), trustedCertificates));
                var catalog = new Catalog(server, trustedCertificates)) {
            return Doctor.examine(server, catalog, replicas.size() > 1, candidate);
        }
    }

    private Credentials account() {
        return new Credentials(user, password);
    }
}
