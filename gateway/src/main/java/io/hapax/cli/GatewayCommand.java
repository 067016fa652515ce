package io.hapax.cli;

import io.hapax.admin.AdminApi;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.Credentials;
import io.hapax.server.GatewayOptions.Upstream;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** A command that talks to a running gateway. */
abstract class GatewayCommand implements Subcommand {
    private static final Endpoint ENDPOINT = new Endpoint("--url", "--user", "--password", "--ca");

    @Option(
            names = "--url",
            order = 1,
            paramLabel = "URL",
            description = "The gateway (default: http://127.0.0.1:8124).")
    String url = "http://127.0.0.1:8124";

    @Option(
            names = "--user",
            order = 1,
            paramLabel = "NAME",
            description = "Your ClickHouse account (default: default).")
    String user = "default";

    @Option(
            names = "--password",
            order = 1,
            paramLabel = "TEXT",
            description = "Its password. Prefer the variable, which other users cannot see.")
    String password = "";

    @Option(names = "--ca", order = 1, paramLabel = "PEM", description = "Certificates to trust for an https URL.")
    @Nullable
    Path trustedCertificates;

    private Optional<Upstream> target = Optional.empty();

    void checkOwnOptions(Problems problems) {}

    abstract int run(AdminClient admin, Terminal terminal) throws IOException, InterruptedException;

    @Override
    public final void check(Problems problems) throws IOException {
        checkOwnOptions(problems);
        target = ENDPOINT.parse(url, new Credentials(user, password), trustedCertificates, problems);
        target.flatMap(gateway -> ENDPOINT.probe(gateway, problems))
                .ifPresent(reason -> problems.add(
                        "--url",
                        "no gateway answers at " + url + " (" + reason + "); run hapax serve, or correct the URL"));
    }

    @Override
    public final int run(Terminal terminal) throws IOException, InterruptedException {
        try (ClickHouse gateway = Endpoint.connect(target.orElseThrow())) {
            return run(new AdminClient(gateway), terminal);
        }
    }

    /** The first dot ends the database's name. */
    static TableName tableName(String checked) {
        String[] names = checked.split("\\.", 2);
        return new TableName(names[0], names[1]);
    }

    static String pathOf(String table) {
        return AdminApi.pathOf(tableName(table));
    }
}
