package io.hapax.testing;

import static io.hapax.testing.GatewayCalls.patiently;
import static io.hapax.testing.GatewayCalls.summary;

import io.hapax.clickhouse.Credentials;
import io.hapax.server.Gateway;
import io.hapax.server.GatewayOptions;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.UUID;
import java.util.stream.Stream;

/** The replicas that the {@code HAPAX_TEST_} variables name, and gateways in front of them. */
public final class NamedCluster {
    private static final Credentials ACCOUNT = new Credentials(
            System.getenv().getOrDefault("HAPAX_TEST_USER", "default"),
            System.getenv().getOrDefault("HAPAX_TEST_PASSWORD", ""));

    private NamedCluster() {}

    public static List<URI> servers(String variable) {
        List<URI> replicas = Stream.of(
                        System.getenv().getOrDefault(variable, "").split(",", -1))
                .map(url -> URI.create(url.strip()))
                .toList();
        if (replicas.size() < 2) {
            throw new IllegalStateException(variable + " must list two or more replicas");
        }
        return replicas;
    }

    public static String newDatabaseName() {
        return "hapax_test_" + UUID.randomUUID().toString().substring(0, 8);
    }

    public static Http at(URI url) {
        return Http.to(url).as(ACCOUNT.user(), ACCOUNT.password());
    }

    public static void onAll(List<URI> servers, String sql) {
        servers.forEach(url -> at(url).query(sql));
    }

    /** Starts a gateway without files, which lists that replica first. */
    public static Gateway gateway(Path directory, List<URI> replicas, int first) throws IOException {
        var urls = new ArrayList<>(replicas);
        Collections.rotate(urls, -first);
        var started = new Gateway(GatewayOptions.local(
                Files.createTempDirectory(directory, "gateway"), new GatewayOptions.Upstream(urls, ACCOUNT, null)));
        patiently().until(() -> at(started.url()).path("/admin/health").get().status() == 200);
        return started;
    }

    /** The admin call for the table, or with a suffix for something below it. */
    public static Http admin(Gateway gateway, String table) {
        return at(gateway.url()).path("/admin/tables/" + table);
    }

    public static void guard(Gateway gateway, String table, String remember) {
        String options = "{\"key\": [\"id\"], \"remember\": \"" + remember + "\"}";
        patiently()
                .until(() -> admin(gateway, table).put(options), reply -> reply.status() != 202)
                .orFail();
    }

    public static void release(Gateway gateway, String table) {
        patiently().until(() -> admin(gateway, table).delete().status() < 500);
    }

    public static Reply send(Gateway gateway, String table, String rows) {
        return at(gateway.url())
                .parameter("query", "INSERT INTO " + table + " FORMAT JSONEachRow")
                .post(rows);
    }

    /** Sends the rows until they are acknowledged, and returns how many the last try wrote. */
    public static int deliver(Gateway gateway, String table, String rows) {
        return summary(patiently().until(() -> send(gateway, table, rows), reply -> reply.status() == 200))
                .getInteger("written");
    }
}
