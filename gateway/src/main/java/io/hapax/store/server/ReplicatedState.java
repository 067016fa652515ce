package io.hapax.store.server;

import io.hapax.api.StoppedException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.sql.Sql;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.locks.LockSupport;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Turns the tables of one server's {@code hapax} database into replicas of its shard's. Only {@code hapax.migrations} stays
 * the server's own.
 */
public record ReplicatedState(ServerConnection server) {
    private static final int MAX_ATTEMPTS = 20;
    private static final Duration PAUSE = Duration.ofMillis(100);
    private static final Pattern ENGINE = Pattern.compile(" ENGINE = (\\w*MergeTree)(?:\\((\\w+)\\))?");
    private static final String OWN_TABLES = """
            FROM system.tables WHERE database = 'hapax' AND engine NOT LIKE 'Replicated%'
            AND name IN ('guards', 'owners', 'dictionary', 'checkpoints', 'sources', 'gateways', 'layouts', 'surveys', 'doubts', 'erased', 'history')""";

    /** Counts the rows that replacing a table would lose. The other tables only refer to these. */
    private static final Map<String, String> IN_USE = Map.of(
            "guards", "SELECT count() FROM hapax.guards FINAL WHERE NOT released",
            "checkpoints", "SELECT count() FROM hapax.checkpoints",
            "sources", "SELECT count() FROM hapax.sources FINAL WHERE JSONExtractString(spec, 'wanted') != 'deleted'");

    /** Whether the database is replicated here, or is on other replicas while this server's own copy is unused. */
    boolean isReplicated() throws IOException {
        List<String> signs = server.catalog().strings("""
                SELECT name FROM system.tables WHERE database = 'hapax' AND name = 'owners' AND engine LIKE 'Replicated%'
                OR database = 'system' AND name = 'zookeeper'""");
        return signs.contains("owners") || (!signs.isEmpty() && isInKeeper() && !isInUse());
    }

    private boolean isInKeeper() {
        try {
            return server.catalog().number("SELECT count() FROM system.zookeeper WHERE path = " + Sql.literal(root()))
                    > 0;
        } catch (IOException noSuchNodeOrMacro) {
            return false;
        }
    }

    private boolean isInUse() throws IOException {
        for (String table : server.catalog().strings("SELECT name " + OWN_TABLES)) {
            if (IN_USE.containsKey(table) && server.catalog().number(IN_USE.get(table)) > 0) {
                return true;
            }
        }
        return false;
    }

    /** @throws StoppedException if tables that are not replicated hold guards or sources */
    void requireUnused() throws IOException {
        if (isInUse()) {
            throw new StoppedException(
                    "Replicas need a replicated hapax database, and the one at "
                            + server.http().url() + " is not and is in use."
                            + " Release its guards and delete its sources, or move them as docs/replicated-tables.md describes");
        }
    }

    /** @throws StoppedException if that would lose guards or sources */
    void replicate() throws IOException {
        for (int attempt = 1; ; attempt++) {
            try {
                replaceOwnTables();
                return;
            } catch (ClickHouseException error) {
                if (!error.is(ErrorCode.REPLICA_ALREADY_EXISTS) || attempt == MAX_ATTEMPTS) {
                    throw error;
                }
                // Another gateway or thread is replacing the same table, and is given time to finish.
                LockSupport.parkNanos(PAUSE.toNanos());
            }
        }
    }

    private void replaceOwnTables() throws IOException {
        // The table that says whether the database is replicated comes last.
        List<String> definitions =
                server.catalog().strings("SELECT create_table_query " + OWN_TABLES + " ORDER BY name = 'owners'");
        if (definitions.isEmpty()) {
            return;
        }
        requireUnused();
        String root = root();
        for (String definition : definitions) {
            server.catalog().execute(replicated(definition, root));
        }
    }

    /** Differs from shard to shard, and from cluster to cluster if the servers have a macro for that. */
    private String root() throws IOException {
        Map<String, String> macros = macros(server.catalog());
        if (!macros.keySet().containsAll(Set.of("shard", "replica"))) {
            throw new StoppedException(
                    "A replicated hapax database needs the macros {shard} and {replica} on each server");
        }
        return Stream.of("cluster", "shard")
                .filter(macros::containsKey)
                .map(macros::get)
                .collect(Collectors.joining("/", "/clickhouse/hapax/", ""));
    }

    public static Map<String, String> macros(Catalog catalog) throws IOException {
        return catalog
                .query(
                        "SELECT macro, substitution FROM system.macros",
                        row -> Map.entry(row.getString(1), row.getString(2)))
                .stream()
                .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
    }

    private static String replicated(String definition, String root) {
        String name = definition.replaceFirst("(?s)CREATE TABLE hapax\\.(\\w+).*", "$1");
        return ENGINE.matcher(definition.replaceFirst("CREATE TABLE", "CREATE OR REPLACE TABLE"))
                .replaceFirst(engine -> Matcher.quoteReplacement(" ENGINE = Replicated%s(%s, '{replica}'%s)"
                        .formatted(
                                engine.group(1),
                                Sql.literal(root + "/" + name),
                                engine.group(2) == null ? "" : ", " + engine.group(2))));
    }
}
