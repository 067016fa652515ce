package io.hapax.store.distributed;

import io.hapax.api.StoppedException;
import io.hapax.api.UnavailableException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.sql.Sql;
import io.hapax.store.distributed.ShardingSpec.Node;
import io.hapax.store.server.ProxyCheck;
import io.hapax.store.server.ReplicaSet;
import io.hapax.store.server.ServerConnection;
import io.netty.util.NetUtil;
import java.io.IOException;
import java.net.InetAddress;
import java.net.URI;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.StringJoiner;

/**
 * Finds the HTTP address of each node of a cluster. ClickHouse lists only their native ports, so a query through the cluster
 * asks each node for its HTTP port.
 */
public record PortDiscovery(ServerConnection home, ShardingSpec sharding) {
    private record Report(String identity, int nativePort, int httpPort) {}

    /** Each shard's replicas. */
    public List<List<URI>> addresses() throws IOException {
        String sql = """
                SELECT * FROM clusterAllReplicas(%s, view(SELECT %s AS identity, tcpPort() AS native, getServerPort('%s_port') AS http))
                SETTINGS skip_unavailable_shards = 1""".formatted(Sql.literal(sharding.cluster()), ProxyCheck.IDENTITY, scheme());
        List<Report> reports =
                home.catalog().query(sql, row -> new Report(row.getString(1), row.getInt(2), row.getInt(3)));
        var shards = new ArrayList<List<URI>>();
        var seen = new HashSet<URI>();
        for (ShardingSpec.Shard shard : sharding.shards()) {
            var replicas = new ArrayList<URI>();
            for (Node node : shard.replicas()) {
                URI url = addressOf(node, reports);
                if (!seen.add(url)) {
                    throw new StoppedException(
                            "The cluster " + sharding.cluster() + " lists the server " + url + " twice");
                }
                replicas.add(url);
            }
            shards.add(List.copyOf(replicas));
        }
        return List.copyOf(shards);
    }

    private String scheme() {
        return home.http().url().getScheme().toLowerCase(Locale.ROOT);
    }

    /** A node that is down is assumed to have the HTTP port of other nodes with its native port. */
    private URI addressOf(Node node, List<Report> reports) throws IOException {
        // A node does not report the port on which it speaks the native protocol over TLS.
        boolean portsMatch = sharding.shards().stream()
                .flatMap(shard -> shard.replicas().stream())
                .anyMatch(any -> reports.stream().anyMatch(report -> report.nativePort == any.port()));
        List<Report> alike = reports.stream()
                .filter(report -> !portsMatch || report.nativePort == node.port())
                .toList();
        List<URI> candidates = alike.stream()
                .map(report -> url(node, report.httpPort))
                .distinct()
                .toList();
        var problems = new StringJoiner("; ");
        for (URI url : candidates) {
            try {
                String identity = home.at(url)
                        .strings("SELECT " + ProxyCheck.IDENTITY, ReplicaSet.PROBE_TIMEOUT)
                        .get(0);
                if (alike.stream().anyMatch(report -> report.identity.equals(identity))) {
                    return url;
                }
                problems.add(url + " is another server");
            } catch (ClickHouseException refusal) {
                problems.add(url + " refuses the service account: " + refusal.getMessage());
            } catch (IOException down) {
                if (candidates.size() == 1) {
                    return url;
                }
                problems.add(url + ": " + down.getMessage());
            }
        }
        throw new UnavailableException("Cannot find the HTTP port of the node %s:%d of the cluster %s. %s"
                .formatted(
                        node.host(),
                        node.port(),
                        sharding.cluster(),
                        candidates.isEmpty() ? "It does not answer" : problems));
    }

    /** A loopback address means the machine of the server that lists it. */
    private URI url(Node node, int port) {
        InetAddress literal = NetUtil.createInetAddressFromIpAddressString(node.host());
        boolean loopback = node.host().equals("localhost") || (literal != null && literal.isLoopbackAddress());
        String own = home.http().url().getHost();
        String host = loopback && !own.matches("localhost|127\\..*|\\[::1]") ? own : node.host();
        return URI.create(scheme() + "://" + (host.contains(":") && !host.startsWith("[") ? "[" + host + "]" : host)
                + ":" + port);
    }
}
