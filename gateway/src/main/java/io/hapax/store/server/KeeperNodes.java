package io.hapax.store.server;

import io.hapax.api.UnavailableException;
import io.hapax.sql.Sql;
import java.io.IOException;
import java.time.Duration;
import java.util.HashSet;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * One replicated table's nodes in Keeper, read through {@code system.zookeeper}. That shows a missing node as one without
 * children.
 *
 * @param path the table's, in Keeper
 */
public record KeeperNodes(ServerConnection server, String path) {
    public static final Duration TIMEOUT = Duration.ofSeconds(10);

    /** The same on all replicas, unlike the table's UUID, and new for another table at this path. */
    public String identity() throws IOException {
        return select("toString(czxid)", below("") + " AND name = 'block_numbers'").stream()
                .findAny()
                .map(created -> path + "@" + created)
                .orElseThrow(() -> new UnavailableException("Keeper has no table at " + path));
    }

    /**
     * Lists the replicas.
     *
     * @param reader the server's own name. If the list lacks it, the node is missing, and an empty list proves nothing.
     */
    public Set<String> replicas(String reader) throws IOException {
        Set<String> names = select("name", below("/replicas"));
        if (!names.contains(reader)) {
            throw new UnavailableException("Keeper does not list the replica '" + reader + "' at " + path);
        }
        return names;
    }

    public boolean isActive(String replica) throws IOException {
        return select("name", below("/replicas/" + replica)).contains("is_active");
    }

    public Set<String> partsOf(String replica) throws IOException {
        return select("name", below("/replicas/" + replica + "/parts"));
    }

    public Set<String> partsAwaitingQuorum() throws IOException {
        return select("name", below("/quorum/parallel"));
    }

    /** The nodes that hold block numbers. An insert commits by removing its own, so one without such a node never can. */
    public Set<String> blocksInFlight() throws IOException {
        Set<String> partitions = select("path || '/' || name", below("/block_numbers") + " AND numChildren > 0");
        // ClickHouse takes an empty set of paths for a missing condition, and throws.
        if (partitions.isEmpty()) {
            return Set.of();
        }
        String paths = partitions.stream().map(Sql::literal).collect(Collectors.joining(", "));
        return select("path || '/' || name", "path IN (" + paths + ") AND ephemeralOwner != 0");
    }

    private String below(String node) {
        return "path = " + Sql.literal(path + node);
    }

    private Set<String> select(String text, String condition) throws IOException {
        return new HashSet<>(server.strings("SELECT " + text + " FROM system.zookeeper WHERE " + condition, TIMEOUT));
    }
}
