package io.hapax.store.server;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import io.hapax.testing.Http;
import io.hapax.testing.Reply;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A loopback load balancer, which gives the servers their turns and handles one request at a time. */
final class Balancer implements AutoCloseable {
    /** What stays with one server. */
    enum Affinity {
        REQUEST,
        CONNECTION,
        SESSION
    }

    private final List<URI> servers;
    private final Affinity affinity;
    private final HttpServer listener;
    private final Map<Object, URI> assigned = new HashMap<>();

    Balancer(List<URI> servers, Affinity affinity) throws IOException {
        this.servers = servers;
        this.affinity = affinity;
        listener = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        listener.createContext("/", this::pass);
        listener.start();
    }

    URI url() {
        return URI.create("http://127.0.0.1:" + listener.getAddress().getPort());
    }

    private void pass(HttpExchange exchange) throws IOException {
        try (exchange) {
            String target = exchange.getRequestURI().toString();
            Object subject = switch (affinity) {
                case REQUEST -> exchange;
                case CONNECTION -> exchange.getRemoteAddress();
                case SESSION ->
                    target.contains("session_id=") ? target.replaceFirst(".*session_id=([^&]*).*", "$1") : exchange;
            };
            Http request = Http.to(
                            assigned.computeIfAbsent(subject, any -> servers.get(assigned.size() % servers.size())))
                    .path(target);
            for (String name : exchange.getRequestHeaders().keySet()) {
                if (name.matches("(?i)Authorization|X-ClickHouse-.*")) {
                    request = request.header(name, exchange.getRequestHeaders().getFirst(name));
                }
            }
            Reply reply = request.post(exchange.getRequestBody().readAllBytes());
            if (reply.exceptionCode() != 0) {
                exchange.getResponseHeaders().add("X-ClickHouse-Exception-Code", "" + reply.exceptionCode());
            }
            // This server hangs up when asked to, and would not say so.
            if ("close".equals(exchange.getRequestHeaders().getFirst("Connection"))) {
                exchange.getResponseHeaders().add("Connection", "close");
            }
            exchange.sendResponseHeaders(reply.status(), 0);
            exchange.getResponseBody().write(reply.body());
        }
    }

    @Override
    public void close() {
        listener.stop(0);
    }
}
