package io.hapax.testing;

import io.hapax.clickhouse.Credentials;
import java.net.URI;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;

/**
 * The ClickHouse at {@code HAPAX_TEST_URL}, which the tests use in place of embedded ones. Thread-safe.
 *
 * <p>A server has one {@code hapax} database, so the {@link TestEngine}s that represent it take turns, and each turn
 * begins without that database. The tests drop only databases that did not exist when they started.
 */
final class ExternalServer {
    static final String URL_VARIABLE = "HAPAX_TEST_URL";
    static final Credentials ACCOUNT = new Credentials(
            System.getenv().getOrDefault("HAPAX_TEST_USER", "default"),
            System.getenv().getOrDefault("HAPAX_TEST_PASSWORD", ""));

    private static final List<String> FIXED_DATABASES = List.of("hapax", Account.DATABASE, "archive", "released");

    private static ExternalServer instance;

    private final URI url;
    private final String run = UUID.randomUUID().toString().substring(0, 8);
    private final Set<Capability> capabilities = EnumSet.noneOf(Capability.class);
    private final List<String> databases = new ArrayList<>();
    private TestEngine current;

    private ExternalServer(URI url) {
        this.url = url;
        for (String database : FIXED_DATABASES) {
            if (http().query("EXISTS DATABASE " + database).equals("1")) {
                throw new IllegalStateException(
                        ("The tests create and drop a database named %s, and %s already has one."
                                        + " Use another server, or drop it if an interrupted test run left it behind.")
                                .formatted(database, url));
            }
        }
        Reply login =
                http().as(Account.NOBODY.user(), Account.NOBODY.password()).post("SELECT currentUser()");
        if (login.text().equals(Account.NOBODY.user())) {
            capabilities.add(Capability.ACCOUNTS);
        }
        if (http().parameter("query_id", run).query("SELECT queryID()").equals(run)) {
            capabilities.add(Capability.HTTP_HANDLER);
        }
        http().query("CREATE DATABASE " + Account.DATABASE);
        Runtime.getRuntime().addShutdownHook(new Thread(this::cleanUp));
    }

    static synchronized Optional<ExternalServer> configured() {
        String url = System.getenv().getOrDefault(URL_VARIABLE, "").strip();
        if (instance == null && !url.isEmpty()) {
            instance = new ExternalServer(URI.create(url.replaceFirst("/$", "")));
        }
        return Optional.ofNullable(instance);
    }

    URI url() {
        return url;
    }

    boolean has(Capability capability) {
        return capabilities.contains(capability);
    }

    synchronized String newDatabaseName() {
        String name = "test_" + run + "_" + databases.size();
        databases.add(name);
        return name;
    }

    /** If it is another engine's turn, stops the shared gateway and drops what the gateways have stored. */
    synchronized void giveTurnTo(TestEngine engine) {
        if (current != null && current != engine) {
            TestGateway.suspendShared();
            drop("hapax");
        }
        current = engine;
    }

    /** Removes the tables that tests made for the {@link Account}s, whose names other tests use again. */
    void emptyAccountsDatabase() {
        drop(Account.DATABASE);
        http().query("CREATE DATABASE " + Account.DATABASE);
    }

    private synchronized void cleanUp() {
        TestGateway.suspendShared();
        FIXED_DATABASES.forEach(this::drop);
        databases.forEach(this::drop);
    }

    private void drop(String database) {
        http().query("DROP DATABASE IF EXISTS " + database);
    }

    private Http http() {
        return Http.to(url).as(ACCOUNT.user(), ACCOUNT.password());
    }
}
