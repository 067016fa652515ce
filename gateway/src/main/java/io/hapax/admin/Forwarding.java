package io.hapax.admin;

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

/** Passes a call on to the gateway that owns its table, where only that one can answer. */
record Forwarding(Tables guards, Sources sources) {
    /** A call may follow a changelog for long, and a gateway that is gone is noticed by its lease. */
    private static final Duration TIMEOUT = Duration.ofHours(1);

    /** For calls that read a primary-key table's rows. Guarded tables answer from anywhere. */
    List<Endpoint> ofPrimaryKeyTables(List<Endpoint> endpoints) {
        return forwarding(endpoints, call -> {
            TableName table = call.table();
            return guards.find(table)
                    .filter(guard -> guard.options().primaryKey() != null)
                    .map(any -> table);
        });
    }

    /** For calls about one source, which runs where its table is owned. The others hear of a change before its caller. */
    List<Endpoint> ofSources(List<Endpoint> endpoints) {
        List<Endpoint> announcing = endpoints.stream()
                .map(endpoint -> endpoint.method().equals(HttpMethod.GET)
                        ? endpoint
                        : endpoint.with(call -> {
                            Answer answer = endpoint.action().run(call);
                            guards.peers().announce(Peers.Change.SOURCES).join();
                            return answer;
                        }))
                .toList();
        return forwarding(
                announcing,
                call -> call.segments().containsKey("name") ? sources.tableOf(call.segment("name")) : Optional.empty());
    }

    private interface Subject {
        Optional<TableName> of(AdminCall call) throws IOException;
    }

    private List<Endpoint> forwarding(List<Endpoint> endpoints, Subject subject) {
        return endpoints.stream()
                .map(endpoint -> endpoint.with(call -> {
                    Optional<TableName> table = subject.of(call);
                    List<Lease> leases = table.isPresent() ? guards.leasesOf(table.get()) : List.of();
                    Optional<Peer> owner = leases.isEmpty()
                            ? Optional.empty()
                            : guards.peers()
                                    .ownerOf(leases.get(0), call.request().getHeader(Peer.HOPS));
                    return owner.isPresent()
                            ? forward(call, owner.get())
                            : endpoint.action().run(call);
                }))
                .toList();
    }

    private static Answer forward(AdminCall call, Peer owner) throws IOException {
        HttpServerRequest request = call.request();
        MultiMap headers = MultiMap.caseInsensitiveMultiMap()
                .addAll(call.caller().account().headers())
                .addAll(Peers.forwarding(owner, request.getHeader(Peer.HOPS)));
        Future<Answer> answer = owner.link()
                .open(request.method(), Logins.uriWithoutCredentials(request), headers)
                .compose(open -> open.send(call.body())
                        .compose(response -> response.body()
                                .map(body -> new Answer(
                                        response.statusCode(), response.getHeader(HttpHeaders.CONTENT_TYPE), body))));
        try {
            return Futures.await(answer, TIMEOUT);
        } catch (IOException failure) {
            throw new UnavailableException("No answer from the gateway that owns the table", failure);
        }
    }
}
