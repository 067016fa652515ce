package io.hapax.http;

import io.hapax.auth.Accounts;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.cluster.Lease;
import io.hapax.cluster.Peer;
import io.hapax.cluster.Peers;
import io.hapax.cluster.TableShard;
import io.hapax.sql.TableName;
import io.hapax.tables.Tables;
import io.vertx.core.http.HttpMethod;
import java.io.IOException;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;

/** The ways in which a request is passed on, to ClickHouse or to another gateway. Thread-safe. */
record Relays(Tables tables, Accounts accounts, BypassCheck bypasses) implements Relay.ChangeListener {
    static final String OTHER_DIALECT = "the gateway reads only the dialect clickhouse; write in that";
    static final String HANDLER =
            "the gateway cannot see what the handler of its method and path writes; POST an INSERT to the path /";

    void unchanged(ClientRequest request) throws IOException {
        request.relay(toClickHouse(request));
    }

    /** For a request that may change tables or grants. */
    void changingTables(ClientRequest request) throws IOException {
        request.relay(toClickHouse(request).notifying(this));
    }

    /** For a request whose effect is unknown. While any table is guarded, ClickHouse is told to refuse it if it writes. */
    void readOnly(ClientRequest request, String reason) throws IOException {
        if (Set.of(HttpMethod.GET, HttpMethod.HEAD)
                        .contains(request.exchange().request.method())
                || Set.of("1", "2").contains(request.caller().settings().getOrDefault("readonly", ""))) {
            unchanged(request);
        } else if (!bypasses.isActive()) {
            changingTables(request);
        } else if (accounts.isReadOnly(request.caller())) {
            unchanged(request);
        } else {
            String refusal = "while a table is guarded, this request may only read, because " + reason;
            request.relay(toClickHouse(request).readOnly(ErrorCode.QUERY_IS_PROHIBITED.because(refusal)));
        }
    }

    private static Relay toClickHouse(ClientRequest request) {
        return new Relay(request.caller().clickHouse(), request.exchange());
    }

    /** Returns false if the request is to be served here, as it also is for a table whose shards have separate owners. */
    boolean toOwner(ClientRequest request, TableName table) throws IOException {
        Lease lease = tables.leasesOf(table).stream()
                .filter(any -> any.shard().equals(TableShard.whole(table)))
                .findAny()
                .orElse(null);
        if (lease == null) {
            return false;
        }
        boolean upserts = lease.guard().options().primaryKey() != null;
        while (!toPeer(request, tables.peers().ownerOf(lease, request.exchange().request))) {
            // Upserts cannot continue at the next owner, so they delay a hand-over.
            Optional<Runnable> end = upserts ? lease.trackIfHeld() : Optional.of(() -> {});
            if (end.isPresent()) {
                request.exchange().<AutoCloseable>hold(end.get()::run);
                return false;
            }
        }
        return true;
    }

    /** Returns false if there is no peer. */
    boolean toPeer(ClientRequest request, Optional<Peer> peer) throws IOException {
        if (peer.isPresent()) {
            request.relay(new Relay(peer.get(), request.exchange()));
        }
        return peer.isPresent();
    }

    void invalidateCaches() {
        bypasses.graph().invalidate();
        accounts.invalidate();
    }

    @Override
    public void invalidate() {
        tables.tablesChanged();
        invalidateCaches();
    }

    @Override
    public CompletableFuture<?> notifyPeers() {
        return tables.peers().announce(Peers.Change.TABLES);
    }
}
