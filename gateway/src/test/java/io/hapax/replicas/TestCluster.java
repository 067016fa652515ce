package io.hapax.replicas;

import static io.hapax.testing.GatewayCalls.patiently;
import static io.hapax.testing.GatewayCalls.summary;
import static org.junit.jupiter.api.extension.ConditionEvaluationResult.disabled;
import static org.junit.jupiter.api.extension.ConditionEvaluationResult.enabled;

import io.hapax.clickhouse.Credentials;
import io.hapax.embedded.PatchedChdb;
import io.hapax.server.Gateway;
import io.hapax.server.GatewayOptions;
import io.hapax.testing.Capability;
import io.hapax.testing.Http;
import io.hapax.testing.Reply;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.ConditionEvaluationResult;
import org.junit.jupiter.api.extension.ExecutionCondition;
import org.junit.jupiter.api.extension.ExtensionContext;

/**
 * Real replicas for one test class, and gateways in front of them. They are the servers that the {@code HAPAX_TEST_} variables
 * name, or else {@link LocalReplicas}. With neither, the class is skipped.
 */
public final class TestCluster implements ExecutionCondition, BeforeAllCallback, AfterAllCallback {
    private static final List<String> SHARD_VARIABLES = List.of("HAPAX_TEST_REPLICAS", "HAPAX_TEST_SECOND_SHARD");
    private static final String NAME_VARIABLE = "HAPAX_TEST_CLUSTER";

    private final int shardCount;
    private final boolean named = variable(SHARD_VARIABLES.get(0)).isPresent();
    private Optional<LocalReplicas> local = Optional.empty();
    private List<List<URI>> shards = List.of();
    private Credentials account = new Credentials(
            variable("HAPAX_TEST_USER").orElse("default"),
            variable("HAPAX_TEST_PASSWORD").orElse(""));

    private TestCluster(int shardCount) {
        this.shardCount = shardCount;
    }

    public static TestCluster ofOneShard() {
        return new TestCluster(1);
    }

    public static TestCluster ofTwoShards() {
        return new TestCluster(2);
    }

    @Override
    public ConditionEvaluationResult evaluateExecutionCondition(ExtensionContext context) {
        if (named) {
            return shardCount == 1 || variable(NAME_VARIABLE).isPresent()
                    ? enabled("A cluster is named")
                    : disabled("Two shards need " + SHARD_VARIABLES.get(1) + " and " + NAME_VARIABLE);
        }
        if (!Capability.EMBEDDED.isPresent()) {
            return disabled("The server under test has no replicas. Name some in " + SHARD_VARIABLES.get(0) + ".");
        }
        return PatchedChdb.command().isPresent()
                ? enabled("This build of chDB can be patched")
                : disabled("Only " + PatchedChdb.BUILD + " can be patched to run as a replica, and this machine has"
                        + " another build. Name servers of your own in " + SHARD_VARIABLES.get(0) + ".");
    }

    @Override
    public void beforeAll(ExtensionContext context) throws IOException, InterruptedException {
        if (named) {
            shards = SHARD_VARIABLES.stream()
                    .limit(shardCount)
                    .map(TestCluster::namedIn)
                    .toList();
            return;
        }
        var replicas = new LocalReplicas(shardCount, 2, LocalReplicas.DEFAULT_TIMEOUT);
        local = Optional.of(replicas);
        replicas.start(PatchedChdb.command().orElseThrow());
        account = replicas.account();
        shards = IntStream.range(0, shardCount).mapToObj(replicas::urls).toList();
    }

    @Override
    public void afterAll(ExtensionContext context) {
        local.ifPresent(LocalReplicas::close);
    }

    private static Optional<String> variable(String name) {
        return Optional.ofNullable(System.getenv(name)).filter(value -> !value.isEmpty());
    }

    private static List<URI> namedIn(String variable) {
        List<URI> replicas = Stream.of(variable(variable).orElse("").split(",", -1))
                .map(url -> URI.create(url.strip()))
                .toList();
        if (replicas.size() < 2) {
            throw new IllegalStateException(variable + " must list two or more replicas");
        }
        return replicas;
    }

    /** The replicas of a shard, counted from 0. */
    public List<URI> shard(int shard) {
        return shards.get(shard);
    }

    /** The cluster's name in {@code system.clusters}. */
    public String name() {
        return named ? variable(NAME_VARIABLE).orElseThrow() : LocalReplicas.CLUSTER;
    }

    public static String newDatabaseName() {
        return "hapax_test_" + UUID.randomUUID().toString().substring(0, 8);
    }

    public Http at(URI url) {
        return Http.to(url).as(account.user(), account.password());
    }

    public void onAll(List<URI> servers, String sql) {
        servers.forEach(url -> at(url).query(sql));
    }

    /** Starts a gateway without files, which lists that replica first. */
    public Gateway gateway(Path directory, List<URI> replicas, int first) throws IOException {
        var urls = new ArrayList<>(replicas);
        Collections.rotate(urls, -first);
        var started = new Gateway(GatewayOptions.local(
                Files.createTempDirectory(directory, "gateway"), new GatewayOptions.Upstream(urls, account, null)));
        patiently().until(() -> at(started.url()).path("/admin/health").get().status() == 200);
        return started;
    }

    /** The admin call for the table, or with a suffix for something below it. */
    public Http admin(Gateway gateway, String table) {
        return at(gateway.url()).path("/admin/tables/" + table);
    }

    public void guard(Gateway gateway, String table, String remember) {
        String options = "{\"key\": [\"id\"], \"remember\": \"" + remember + "\"}";
        patiently()
                .until(() -> admin(gateway, table).put(options), reply -> reply.status() != 202)
                .orFail();
    }

    public void release(Gateway gateway, String table) {
        patiently().until(() -> admin(gateway, table).delete().status() < 500);
    }

    public Reply send(Gateway gateway, String table, String rows) {
        return at(gateway.url())
                .parameter("query", "INSERT INTO " + table + " FORMAT JSONEachRow")
                .post(rows);
    }

    /** Sends the rows until they are acknowledged, and returns how many the last try wrote. */
    public int deliver(Gateway gateway, String table, String rows) {
        return summary(patiently().until(() -> send(gateway, table, rows), reply -> reply.status() == 200))
                .getInteger("written");
    }

    /** Creates a database on all servers, and in it the replicated table {@code local}, which has a usage's columns. */
    public void createLocalTables(String database, String settings) {
        onAll(servers(), "CREATE DATABASE " + database + " ENGINE = Atomic");
        onAll(servers(), """
                CREATE TABLE %s.local (id String, part UInt8, amount UInt64)
                ENGINE = ReplicatedMergeTree('/clickhouse/tables/%1$s.local/{shard}', '{replica}')
                PARTITION BY part ORDER BY amount %s""".formatted(database, settings));
    }

    /** Creates the Distributed table {@code usage} over those, and returns its name. */
    public String distribute(String database, String shardingKey) {
        onAll(
                servers(),
                "CREATE TABLE %s.usage AS %1$s.local ENGINE = Distributed('%s', %1$s, local, %s)"
                        .formatted(database, name(), shardingKey));
        return database + ".usage";
    }

    /** Those of all shards, in order. */
    public List<URI> servers() {
        return shards.stream().flatMap(List::stream).toList();
    }
}
