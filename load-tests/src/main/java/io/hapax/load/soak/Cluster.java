package io.hapax.load.soak;

import io.hapax.load.rig.Lease;
import io.hapax.testing.GatewayCalls;
import io.hapax.testing.Reply;
import io.hapax.testing.TestEngine;
import io.hapax.testing.TestShards;
import io.hapax.testing.Usage;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.commons.io.FileUtils;

/** Three gateways, two shards and a table of each kind. Each call goes to a random gateway, even one that is down. */
final class Cluster implements Deployment {
    private static final int GATEWAYS = 3;
    private static final String BY_KEY = "by_key";
    private static final String KEY_HASH = "cityHash64(id)";

    final List<ClusterGateway> nodes = new CopyOnWriteArrayList<>();
    final TestShards shards;

    /** Chooses the details of each fault. */
    final Random random;

    private final Path directory;
    private final Usage usage;
    private final List<SoakTable> tables;

    Cluster(Path directory, Random random) throws IOException {
        this.directory = directory;
        this.random = random;
        shards = new TestShards(directory);
        Runtime.getRuntime().addShutdownHook(new Thread(this::close));
        for (int node = 1; node <= GATEWAYS; node++) {
            nodes.add(new ClusterGateway(engine(), directory.resolve("gateway-" + node)));
        }
        usage = Usage.guardedBy(this);
        engine().query("CREATE DATABASE keyed");
        tables = List.of(
                SoakTable.ofUsage(usage.table(), List.of(usage)),
                distributed(BY_KEY, "first", KEY_HASH),
                distributed("by_rand", "both", "rand()"),
                SummingTable.create(this, "keyed.sums"));
        awaitAgreement();
    }

    private SoakTable distributed(String database, String cluster, String shardingKey) {
        List<Usage> locals = Stream.of(shards.first(), shards.second())
                .map(shard -> new Usage(shard, database))
                .toList();
        shards.onBoth("CREATE DATABASE " + database);
        locals.forEach(Usage::createTable);
        String table = distribute(database, cluster, shardingKey);
        guard(table, "id");
        return SoakTable.ofUsage(table, locals);
    }

    private String distribute(String database, String cluster, String shardingKey) {
        String table = database + ".distributed";
        query("CREATE OR REPLACE TABLE %1$s AS %2$s.usage ENGINE = Distributed(%3$s, %2$s, usage, %4$s)"
                .formatted(table, database, cluster, shardingKey));
        return table;
    }

    /** Two in three of the keys that the first shard holds then belong on the second. */
    void addShard() {
        distribute(BY_KEY, "both", KEY_HASH);
    }

    /** Waits until all gateways find every table ready, and name the same owners. */
    void awaitAgreement() {
        GatewayCalls.patiently()
                .alias("the gateways agree on who serves each table")
                .until(() -> nodes.stream().map(Cluster::owners).toList(), this::agree);
    }

    private boolean agree(List<Map<String, List<Optional<URI>>>> opinions) {
        var first = opinions.get(0);
        return first.size() == tables.size() && opinions.stream().allMatch(first::equals);
    }

    private static Map<String, List<Optional<URI>>> owners(ClusterGateway asked) {
        var owners = new TreeMap<String, List<Optional<URI>>>();
        served(asked)
                .forEach((table, leases) ->
                        owners.put(table, leases.stream().map(Lease::owner).toList()));
        return owners;
    }

    /** The leases of those tables that are ready and fully owned. */
    private static Map<String, List<Lease>> served(ClusterGateway asked) {
        Reply reply = asked.http().path("/admin/tables").get();
        JsonArray tables = reply.status() == 200 ? new JsonObject(reply.text()).getJsonArray("tables") : JsonArray.of();
        return tables.stream()
                .map(JsonObject.class::cast)
                .filter(table -> table.getString("state").equals("ready"))
                .filter(table -> Lease.allIn(table).stream()
                        .allMatch(lease -> lease.owner().isPresent()))
                .collect(Collectors.toMap(table -> table.getString("table"), Lease::allIn));
    }

    /** The owner and the standby of a table or shard. */
    record Assignment(ClusterGateway owner, ClusterGateway standby) {}

    /** Waits for a warm standby. */
    Assignment anyAssignment() {
        String table = SoakFault.any(tables, random).table();
        int shard = random.nextInt(2);
        List<Lease> leases = GatewayCalls.patiently()
                .alias(table + " has a warm standby")
                .until(
                        () -> served(nodes.get(0)).getOrDefault(table, List.of()),
                        all -> !all.isEmpty()
                                && all.stream()
                                        .noneMatch(lease -> lease.standbys().isEmpty()));
        Lease lease = leases.get(shard % leases.size());
        return new Assignment(
                at(lease.owner().orElseThrow()), at(lease.standbys().get(0)));
    }

    private ClusterGateway at(URI advertised) {
        return nodes.stream()
                .filter(node -> node.fromPeers.url().equals(advertised))
                .findFirst()
                .orElseThrow();
    }

    @Override
    public URI url() {
        return SoakFault.any(nodes, ThreadLocalRandom.current()).url();
    }

    @Override
    public TestEngine engine() {
        return shards.first();
    }

    @Override
    public List<SoakTable> tables() {
        return tables;
    }

    @Override
    public Usage usage() {
        return usage;
    }

    /** Writers must give up on a frozen gateway, or all would soon be waiting for it. */
    @Override
    public Clients.Pace pace() {
        return new Clients.Pace(2, Duration.ofSeconds(25), Duration.ofSeconds(1), Duration.ofSeconds(5));
    }

    @Override
    public void close() {
        nodes.forEach(ClusterGateway::close);
        shards.close();
        FileUtils.deleteQuietly(directory.toFile());
    }
}
