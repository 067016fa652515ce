package io.hapax.cli;

import io.hapax.clickhouse.Credentials;
import io.hapax.server.GatewayOptions.Upstream;
import io.hapax.sql.TableName;
import java.nio.file.Path;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options of the commands that talk to a running gateway. */
final class Remote {
    private static final Link.Flags FLAGS = new Link.Flags("--url", "--user", "--password", "--ca");

    @Option(names = "--url", paramLabel = "URL", description = "The gateway (default: http://127.0.0.1:8124).")
    String url = "http://127.0.0.1:8124";

    @Option(names = "--user", paramLabel = "NAME", description = "Your ClickHouse account (default: default).")
    String user = "default";

    @Option(
            names = "--password",
            paramLabel = "TEXT",
            description = "Its password. Prefer the variable, which other users cannot see.")
    String password = "";

    @Option(names = "--ca", paramLabel = "PEM", description = "Certificates to trust for an https URL.")
    @Nullable
    Path trustedCertificates;

    private Optional<Upstream> target = Optional.empty();

    void check(Problems problems) {
        target = Link.target(url, new Credentials(user, password), trustedCertificates, FLAGS, problems);
        target.flatMap(gateway -> Link.probe(gateway, FLAGS, problems))
                .ifPresent(reason -> problems.add(
                        "--url",
                        "no gateway answers at " + url + " (" + reason + "); run hapax serve, or correct the URL"));
    }

    GatewayClient connect() {
        return new GatewayClient(target.orElseThrow());
    }

    static void checkTable(String name, String given, Problems problems) {
        if (!given.matches("(?s)[^.]+\\..+")) {
            problems.add(name, "name a table with its database, as in billing.usage");
        }
    }

    /** The first dot ends the database's name. */
    static TableName table(String checked) {
        String[] names = checked.split("\\.", 2);
        return new TableName(names[0], names[1]);
    }
}
