package io.hapax.store.server;

import io.hapax.api.GuardFutures;
import io.hapax.api.UnavailableException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Request;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.vertx.core.json.JsonArray;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.SortedSet;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Makes one replica catch up on a replicated table. It cannot fetch a part that only a dead replica has, so a caller either
 * insists on all parts, or takes what the live replicas have and is told whose parts are missing.
 */
public record Replication(ServerConnection server, TableName table) {
    /** A table setting. By default a replica waits up to a minute to fetch again, or to find that a quorum has failed. */
    public static final String QUICK_RETRIES = "max_postpone_time_for_failed_replicated_fetches_ms = 500";

    /** A wait is cut into rounds, so that one which began before a replica died ends soon after. */
    private static final Duration ROUND = Duration.ofSeconds(1);

    private static final int ROUNDS = 10;

    /** One replica's copy of a table. */
    record Copy(URI replica, TableName table) {}

    /** Returns once this replica has the parts that the others had at the call, and has dropped those they had dropped. */
    public void awaitAll() throws IOException {
        sync("", ROUND.multipliedBy(ROUNDS));
    }

    /**
     * The same for the live replicas. Returns the names of the others whose parts this one has yet to fetch. A replica
     * that has come back counts among those until its parts are here, since ClickHouse puts off a fetch that has failed
     * for up to a minute.
     */
    public SortedSet<String> awaitLive() throws IOException {
        ReplicaSet replicas = server.replicaSet();
        var copy = new Copy(server.http().url(), table);
        for (int round = 1; ; round++) {
            Set<String> behindOn = replicas.unfetchedSources.getOrDefault(copy, Set.of());
            List<URI> live = replicas.monitor.live().stream()
                    .filter(url -> !behindOn.contains(replicas.monitor.nameAt(url)))
                    .toList();
            try {
                SortedSet<String> unfetched = awaitPartsOf(live);
                replicas.unfetchedSources.compute(
                        copy, (any, before) -> unfetched.isEmpty() ? null : Set.copyOf(unfetched));
                return unfetched;
            } catch (UnavailableException behind) {
                if (round == ROUNDS) {
                    throw behind;
                }
            }
        }
    }

    private SortedSet<String> awaitPartsOf(List<URI> sources) throws IOException {
        if (sources.size() == server.replicaSet().replicas.size()) {
            sync("", ROUND);
            return new TreeSet<>();
        }
        List<String> names = Stream.concat(
                        sources.stream(), Stream.of(server.http().url()))
                .map(server.replicaSet().monitor::nameAt)
                .distinct()
                .toList();
        sync(names.stream().map(Sql::literal).collect(Collectors.joining(", ", " FROM ", "")), ROUND);
        return unfetchedFromOthersThan(names);
    }

    /**
     * Has the other live replicas fetch this one's new parts now. Left alone they may take a second or more, and could
     * not take over if this one died meanwhile. Never blocks.
     */
    void promptOthers() {
        ReplicaSet replicas = server.replicaSet();
        for (URI url : replicas.monitor.live()) {
            if (!url.equals(server.http().url())) {
                // One that fails to will still fetch them in its own time.
                var unused = GuardFutures.spawn(replicas.scheduler, () -> {
                    new Replication(server.at(url), table).sync("", ROUND);
                    return true;
                });
            }
        }
    }

    /** A drop needs no other replica, so one that is still queued is waited for. */
    private SortedSet<String> unfetchedFromOthersThan(List<String> live) throws IOException {
        String sql = """
                SELECT extract(value, 'source replica: (.*?)\\n') AS source, match(value, '\\n(get|attach)\\n') AS fetch
                FROM system.zookeeper WHERE path = (SELECT any(replica_path) || '/queue' FROM system.replicas WHERE %s)
                AND source NOT IN %s AND source != '' AND (fetch OR match(value, '\\n(drop|detach|drop_part|REPLACE_RANGE)\\n'))
                """.formatted(ServerConnection.about(table), Sql.literals(live));
        var sources = new TreeSet<String>();
        for (JsonArray entry : server.rows(sql, KeeperNodes.TIMEOUT)) {
            if (entry.getInteger(1) == 0) {
                server.replicaSet().scheduler.sleep(ROUND.dividedBy(5));
                throw new UnavailableException(behind() + ": it has yet to drop some parts");
            }
            sources.add(entry.getString(0));
        }
        return sources;
    }

    private void sync(String sources, Duration timeout) throws IOException {
        try {
            server.execute(Request.of("SYSTEM SYNC REPLICA " + table.quoted() + " LIGHTWEIGHT" + sources)
                    .with("receive_timeout", String.valueOf(timeout.toSeconds()))
                    .timeout(timeout.plus(KeeperNodes.TIMEOUT)));
        } catch (ClickHouseException error) {
            throw new UnavailableException(behind(), error);
        }
    }

    private String behind() {
        return "The replica at " + server.http().url() + " cannot catch up with the others on " + table;
    }
}
