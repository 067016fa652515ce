package io.hapax.http;

import io.hapax.cluster.Peer;
import io.hapax.cluster.PeerCalls;
import io.hapax.cluster.Peers;
import io.hapax.cluster.Wire;
import io.hapax.ingest.BufferBudget;
import io.hapax.ingest.Ingest;
import io.hapax.ingest.InputBuffer;
import io.hapax.ingest.Insert;
import io.vertx.core.MultiMap;
import java.io.IOException;
import java.util.Objects;

/** Serves the requests that another gateway makes in its own name. Called on the request's worker thread. */
record PeerRequests(Peers peers, Ingest ingest, BufferBudget budget) {
    static boolean isOne(Exchange exchange) {
        return exchange.request.headers().contains(Wire.CALL);
    }

    void serve(Exchange exchange) throws IOException {
        Peer peer = peers.authenticate(Objects.requireNonNullElse(exchange.request.getHeader(Peer.PASS), ""));
        byte[] answer = new PeerCalls(peers).answer(exchange.body, (guard, shape, sizeBytes) -> {
            var insert = new Insert(guard, guard.arrive(), shape.columns(), ingest.settingsOf(shape), null);
            var rows = new InputBuffer(budget, exchange.body, exchange.body);
            rows.expect(sizeBytes);
            return ingest.store(insert, shape.name(), rows);
        });
        exchange.succeed(MultiMap.caseInsensitiveMultiMap().add(Peer.PASS, peer.pass()), answer);
    }
}
