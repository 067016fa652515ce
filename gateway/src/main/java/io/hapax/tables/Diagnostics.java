package io.hapax.tables;

import io.hapax.api.StoppedException;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.concurrent.ThreadScheduler;
import io.hapax.sql.TableName;
import io.hapax.store.distributed.PortDiscovery;
import io.hapax.store.distributed.ShardingSpec;
import io.hapax.store.server.Catalog;
import io.hapax.store.server.ProxyCheck;
import io.hapax.store.server.ReplicaSet;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.server.TableInfo;
import io.hapax.store.table.Eligibility;
import io.hapax.store.table.Inspection;
import io.hapax.store.table.TtlRules;
import io.hapax.store.table.ViewEdge;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** Runs the gateway's checks of a server and a table for {@code hapax doctor}. It writes nothing. */
public final class Diagnostics {
    /** A materialized view, and the table that it fills. */
    public record View(TableName name, TableName target) {}

    /**
     * A table that can be guarded. For a Distributed one, the details are those of its first shard.
     *
     * @param shards the replicas of each; empty unless the table is Distributed
     */
    public record TableReport(
            TableSchema schema, List<View> views, boolean hasTtl, boolean replicated, List<List<URI>> shards) {}

    private final ServerConnection server;

    public Diagnostics(ClickHouse http, Catalog catalog) {
        this(new ReplicaSet(http, catalog, List.of(http.url()), new ThreadScheduler()).shared);
    }

    Diagnostics(ServerConnection server) {
        this.server = server;
    }

    /** Throws {@link StoppedException} if a proxy drops parameters, or spreads requests over several servers. */
    public static void requireDirectRoute(ClickHouse http) throws IOException {
        ProxyCheck.requireNotCloud(http);
        ProxyCheck.requireParameters(http);
        ProxyCheck.requireOneServer(http);
    }

    /** The table, the views that its inserts feed, and their targets, as far as the account can see them. */
    public List<TableName> reachedFrom(TableName name) throws IOException {
        var names = new ArrayList<>(List.of(name));
        Optional<TableInfo> table = TableInfo.read(server.catalog(), name);
        if (table.isPresent()) {
            names.addAll(table.get().dependents());
            for (ViewEdge edge : ViewEdge.below(server.catalog(), table.get())) {
                names.add(edge.view().target());
                names.addAll(edge.target().dependents());
            }
        }
        return names;
    }

    /** Throws {@link StoppedException} if the table cannot be guarded on that key. */
    public TableReport inspect(TableName name, List<String> key) throws IOException {
        Catalog catalog = server.catalog();
        Optional<TableInfo> distributed = TableInfo.read(catalog, name).filter(TableInfo::isDistributed);
        if (distributed.isEmpty()) {
            return report(Inspection.of(catalog, name, key), List.of());
        }
        ShardingSpec sharding =
                ShardingSpec.read(catalog, distributed.get(), distributed.get().columns(catalog), key);
        List<List<URI>> shards = new PortDiscovery(server, sharding).addresses();
        var locals = new ArrayList<Inspection>();
        for (List<URI> replicas : shards) {
            locals.add(Inspection.of(server.at(replicas.get(0)).catalog(), sharding.local(), key));
        }
        return report(locals.get(0), shards);
    }

    private static TableReport report(Inspection inspection, List<List<URI>> shards) throws StoppedException {
        Eligibility.checkForNewGuard(inspection.table());
        List<View> views = inspection.edges().stream()
                .map(edge -> new View(edge.view().name(), edge.view().target()))
                .toList();
        return new TableReport(
                inspection.schema(),
                views,
                TtlRules.deletesRows(inspection.table()),
                inspection.table().isReplicated(),
                shards);
    }
}
