package io.hapax.load.rig;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import io.netty.handler.codec.http.QueryStringDecoder;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.apache.commons.io.IOUtils;

/** An HTTP server on loopback that gives each request a thread and its whole body. */
public final class BlockingServer implements AutoCloseable {
    static {
        System.setProperty("sun.net.httpserver.nodelay", "true");
    }

    @FunctionalInterface
    public interface Handler {
        /** Returns the body of the reply, or throws to answer 500. */
        Answer handle(HttpExchange exchange, byte[] body) throws Exception;
    }

    @SuppressWarnings("ArrayRecordComponent") // Handed over, never compared.
    public record Answer(int status, byte[] body) {
        public static Answer ok(String text) {
            return new Answer(200, text.getBytes(UTF_8));
        }
    }

    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final HttpServer server;

    public BlockingServer(int port, Handler handler) throws IOException {
        server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), port), 256);
        server.setExecutor(threads);
        server.createContext("/", exchange -> {
            try (exchange) {
                Answer answer = answer(handler, exchange);
                exchange.sendResponseHeaders(answer.status, answer.body.length == 0 ? -1 : answer.body.length);
                exchange.getResponseBody().write(answer.body);
            }
        });
        server.start();
    }

    private static Answer answer(Handler handler, HttpExchange exchange) {
        try {
            String length = exchange.getRequestHeaders().getFirst("Content-Length");
            if (length == null) {
                return handler.handle(exchange, IOUtils.toByteArray(exchange.getRequestBody()));
            }
            var body = new byte[Integer.parseInt(length)];
            IOUtils.readFully(exchange.getRequestBody(), body);
            return handler.handle(exchange, body);
        } catch (Exception failure) {
            return new Answer(500, failure.toString().getBytes(UTF_8));
        }
    }

    /** The statement in the URL, or an empty string. */
    public static String query(HttpExchange exchange) {
        return new QueryStringDecoder(exchange.getRequestURI())
                .parameters()
                .getOrDefault("query", List.of(""))
                .get(0);
    }

    public int port() {
        return server.getAddress().getPort();
    }

    @Override
    public void close() {
        server.stop(0);
        threads.shutdown();
    }
}
