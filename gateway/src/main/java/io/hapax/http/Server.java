package io.hapax.http;

import io.hapax.auth.Logins;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.cluster.Peer;
import io.hapax.cluster.PeerCodec;
import io.hapax.cluster.Peers;
import io.hapax.ingest.BufferBudget;
import io.hapax.ingest.Ingest;
import io.hapax.streams.Futures;
import io.hapax.tables.Tables;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import io.vertx.core.Deployable;
import io.vertx.core.DeploymentOptions;
import io.vertx.core.Future;
import io.vertx.core.Handler;
import io.vertx.core.Vertx;
import io.vertx.core.http.HttpServer;
import io.vertx.core.http.HttpServerOptions;
import io.vertx.core.http.HttpServerRequest;
import io.vertx.core.net.SocketAddress;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The gateway's HTTP server. Event loops move the bytes; each request is decided on a worker thread of its own. */
public final class Server implements AutoCloseable {
    /** ClickHouse's own defaults. */
    private static final int MAX_URL_BYTES = 1 << 20;

    private static final int MAX_HEADER_BYTES = 128 << 10;
    private static final Duration START_STOP_TIMEOUT = Duration.ofSeconds(30);
    private static final Pattern ADMIN_PATH = Pattern.compile("/(admin(/.*)?|metrics)");

    private static final long CERTIFICATE_CHECK_MILLIS = 1000;

    /** Vert.x lets servers share a free port if they ask for it under the same number. */
    private static final AtomicInteger FREE_PORTS = new AtomicInteger();

    private final Vertx vertx;
    private final ServerOptions options;
    private final Logins logins;
    private final Ingest ingest;
    private final Dispatcher dispatcher;
    private final Connections connections;
    private final ExecutorService workers = Executors.newCachedThreadPool(Server::worker);
    private final Set<HttpServer> listeners = ConcurrentHashMap.newKeySet();
    private final ActiveRequests activeRequests = new ActiveRequests();
    private final LoadBalancer balancer = new LoadBalancer();
    private final Peers peers;
    private final @Nullable CertificateReloader certificates;
    private volatile long reloadTimer = -1;
    private volatile boolean functionsInUse;
    private volatile @Nullable String deployment;

    public Server(Vertx vertx, ClickHouse clickHouse, Tables tables, MeterRegistry meters, ServerOptions options)
            throws IOException {
        var budget = BufferBudget.ofHeap();
        this.vertx = vertx;
        this.options = options;
        this.peers = tables.peers();
        this.certificates = options.tls() == null ? null : new CertificateReloader(vertx, options.tls(), peers);
        this.logins = new Logins(clickHouse, options.engine(), tables.peers()::authenticate);
        this.ingest = new Ingest(clickHouse, budget, meters, tables::varyingColumns);
        this.dispatcher = new Dispatcher(clickHouse, tables, ingest, budget, logins);
        this.connections = new Connections(vertx, options);
        Gauge.builder("hapax.buffered.bytes", budget, BufferBudget::lentBytes).register(meters);
        Gauge.builder("hapax.connections", connections, Connections::count).register(meters);
    }

    private static Thread worker(Runnable task) {
        var thread = new Thread(task, "hapax-request");
        thread.setDaemon(true);
        return thread;
    }

    /** The login rules, for the admin calls. */
    public Logins logins() {
        return logins;
    }

    /** For sources other than HTTP. */
    public Ingest ingest() {
        return ingest;
    }

    /**
     * Starts to listen, and returns the port.
     *
     * @param admin called on an event loop for {@code /admin}, all below it, and {@code /metrics}
     */
    public int listen(Handler<HttpServerRequest> admin) throws IOException {
        HttpServerOptions http = httpOptions();
        SocketAddress address = options.port() == 0
                ? SocketAddress.sharedRandomPort(FREE_PORTS.incrementAndGet(), options.host())
                : SocketAddress.inetSocketAddress(options.port(), options.host());
        Supplier<Deployable> onePerLoop = () -> context -> vertx.createHttpServer(http)
                .connectionHandler(connections::opened)
                .exceptionHandler(failedHandshake -> {})
                .requestHandler(request -> accept(request, admin))
                .listen(address)
                .map(listeners::add);
        var instances =
                new DeploymentOptions().setInstances(Runtime.getRuntime().availableProcessors());
        try {
            deployment = Futures.await(vertx.deployVerticle(onePerLoop, instances), START_STOP_TIMEOUT);
        } catch (IOException e) {
            throw new IOException(
                    "Cannot listen on " + options.host() + ":" + options.port() + ": " + e.getMessage(), e);
        }
        if (certificates != null) {
            reloadTimer = vertx.setPeriodic(
                    CERTIFICATE_CHECK_MILLIS,
                    timer -> vertx.executeBlocking(Executors.callable(() -> certificates.reloadIfChanged(listeners))));
        }
        return listeners.iterator().next().actualPort();
    }

    /** The certificate that it serves, as PEM; empty without TLS. */
    public String certificate() {
        return certificates == null ? "" : certificates.served().leaf();
    }

    private HttpServerOptions httpOptions() throws IOException {
        var http = new HttpServerOptions()
                .setHttp2ClearTextEnabled(false)
                .setHandle100ContinueAutomatically(true)
                .setTcpKeepAlive(true)
                // Otherwise every chunk passes through a WebSocket handler.
                .setPerFrameWebSocketCompressionSupported(false)
                .setPerMessageWebSocketCompressionSupported(false)
                // Large chunks mean fewer hand-offs to the worker, but a paused connection queues 16 of them.
                .setMaxChunkSize(16 << 10)
                .setMaxInitialLineLength(MAX_URL_BYTES)
                .setMaxHeaderSize(MAX_HEADER_BYTES);
        if (certificates != null) {
            http.setSsl(true)
                    .setUseAlpn(false)
                    .setKeyCertOptions(certificates.served().checked(vertx));
        }
        return http;
    }

    private void accept(HttpServerRequest request, Handler<HttpServerRequest> admin) {
        if (!connections.admit(request)) {
            return;
        }
        if (peers.leases().isLeaving() && !request.headers().contains(Peer.TOKEN)) {
            // The client's next request then opens a connection, which its load balancer sends elsewhere.
            request.response().putHeader("Connection", "close");
        }
        if (request.path().equals("/admin/health")) {
            balancer.healthChecked();
        } else if (!request.headers().contains(PeerCodec.CALL)) {
            balancer.requestArrived();
        }
        if (ADMIN_PATH.matcher(request.path()).matches()) {
            if (request.path().contains("/functions/")) {
                functionsInUse = true;
            }
            admin.handle(request);
            return;
        }
        var exchange = new Exchange(request, options.clientTimeout());
        if (!exchange.isPeerCall() && !activeRequests.admit(exchange)) {
            return;
        }
        // Deferred until this read is done, so that the worker finds a small body complete when it wakes.
        exchange.context.runOnContext(nothing -> workers.execute(() -> dispatcher.serve(exchange)));
    }

    /** Serves on, after the leases were given up, until the load balancer sends its requests to the other gateways. */
    public void awaitLoadBalancer() {
        if (peers.states().stream().anyMatch(peer -> !peer.leaving())) {
            balancer.awaitRemoval();
        }
    }

    /**
     * Stops listening, waits for the requests in progress, and aborts those that outlast the grace period. If
     * ClickHouse calls SQL functions on this gateway, those requests may need them, so the port stays open until they
     * end.
     */
    public void drain(Duration grace) throws IOException {
        long start = System.nanoTime();
        if (functionsInUse) {
            activeRequests.finish(grace);
        }
        long leftMillis =
                Math.max(0, grace.minusNanos(System.nanoTime() - start).toMillis());
        List<Future<Void>> stopped = listeners.stream()
                .map(listener -> listener.shutdown(leftMillis, TimeUnit.MILLISECONDS))
                .toList();
        listeners.clear();
        Futures.await(Future.join(stopped), grace.plus(START_STOP_TIMEOUT));
    }

    /** Closes the remaining connections. */
    @Override
    public void close() throws IOException {
        drain(Duration.ZERO);
        vertx.cancelTimer(reloadTimer);
        connections.close();
        workers.shutdown();
        String id = deployment;
        deployment = null;
        if (id != null) {
            Futures.await(vertx.undeploy(id), START_STOP_TIMEOUT);
        }
    }
}
