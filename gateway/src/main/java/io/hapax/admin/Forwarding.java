package io.hapax.admin;

import io.hapax.api.DedupTable;
import io.hapax.api.UnavailableException;
import io.hapax.auth.Logins;
import io.hapax.cluster.Lease;
import io.hapax.cluster.Peer;
import io.hapax.cluster.Peers;
import io.hapax.kafka.Sources;
import io.hapax.sql.TableName;
import io.hapax.streams.Futures;
import io.hapax.tables.Tables;
import io.vertx.core.Future;
import io.vertx.core.MultiMap;
import io.vertx.core.http.HttpHeaders;
import io.vertx.core.http.HttpMethod;
import io.vertx.core.http.HttpServerRequest;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Optional;

/** Forwards the calls that only a table's owner can answer. */
record Forwarding(Tables tables, Sources sources) {
    /** Long, because a call may wait on a changelog. A dead owner is detected through its lease. */
    private static final Duration TIMEOUT = Duration.ofHours(1);

    Routes.Action toOwnerOfTable(Routes.Action action) {
        return call -> atOwner(Optional.of(call.table()), call, action);
    }

    /** Only the owner has a primary-key table's rows in memory. Guarded tables answer from any gateway. */
    Routes.Action toOwnerOfPrimaryKeyTable(Routes.Action action) {
        return call -> {
            Optional<DedupTable> table =
                    tables.find(call.table()).filter(guard -> guard.options().primaryKey() != null);
            return atOwner(table.map(DedupTable::table), call, action);
        };
    }

    /** A source runs at the owner of its table. The other gateways are told of a change before the caller is. */
    Routes.Action toOwnerOfSource(Routes.Action action) {
        Routes.Action announcing = call -> {
            Response response = action.run(call);
            if (!call.request().method().equals(HttpMethod.GET)) {
                tables.peers().announce(Peers.Change.SOURCES).join();
            }
            return response;
        };
        return call -> {
            String name = call.context().pathParam("name");
            return atOwner(name == null ? Optional.empty() : sources.tableOf(name), call, announcing);
        };
    }

    private Response atOwner(Optional<TableName> table, AdminCall call, Routes.Action action) throws IOException {
        List<Lease> leases = table.isPresent() ? tables.leasesOf(table.get()) : List.of();
        Optional<Peer> owner =
                leases.isEmpty() ? Optional.empty() : tables.peers().ownerOf(leases.get(0), call.request());
        return owner.isPresent() ? forward(call, owner.get()) : action.run(call);
    }

    private static Response forward(AdminCall call, Peer owner) throws IOException {
        HttpServerRequest request = call.request();
        MultiMap headers = MultiMap.caseInsensitiveMultiMap()
                .addAll(call.caller().account().headers());
        Future<Response> answer = owner.forward(request, Logins.uriWithoutCredentials(request), headers)
                .compose(open -> open.send(call.body())
                        .compose(response -> response.body()
                                .map(body -> new Response(
                                        response.statusCode(), response.getHeader(HttpHeaders.CONTENT_TYPE), body))));
        try {
            return Futures.await(answer, TIMEOUT);
        } catch (IOException failure) {
            throw new UnavailableException("No answer from the gateway that owns the table", failure);
        }
    }
}
