package io.hapax.server;

import io.hapax.admin.AdminApi;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.http.Server;
import io.hapax.http.ServerOptions;
import io.hapax.kafka.Sources;
import io.hapax.store.Catalog;
import io.hapax.store.Guards;
import io.vertx.core.Vertx;
import io.vertx.core.VertxOptions;
import io.vertx.core.file.FileSystemOptions;
import java.io.IOException;
import java.net.URI;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.Deque;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A running gateway. Closing it lets the requests in progress end, saves checkpoints, and stops its parts in reverse. */
public final class Gateway implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Gateway.class);
    private static final Duration DRAIN_GRACE = Duration.ofSeconds(20);

    private final Deque<AutoCloseable> parts = new ConcurrentLinkedDeque<>();
    private final URI url;

    /** Returns once it listens. A ClickHouse that is down is waited for, and inserts fail until it is up. */
    public Gateway(GatewayOptions options) throws IOException {
        try {
            int port = start(options);
            String host = options.host().contains(":") ? "[" + options.host() + "]" : options.host();
            url = URI.create((options.tls() == null ? "http://" : "https://") + host + ":" + port);
        } catch (IOException | RuntimeException failure) {
            close();
            throw failure;
        }
    }

    public URI url() {
        return url;
    }

    private int start(GatewayOptions options) throws IOException {
        lock(options.data());
        GatewayOptions.Upstream upstream = options.upstream();
        EmbeddedFunctions functions = null;
        if (upstream == null) {
            Path directory = options.data().resolve("clickhouse");
            functions = new EmbeddedFunctions(directory);
            upstream = own(new SupervisedEngine(directory, functions.account())).upstream();
        }
        Vertx vertx = Vertx.vertx(new VertxOptions()
                .setEventLoopPoolSize(Runtime.getRuntime().availableProcessors())
                .setFileSystemOptions(new FileSystemOptions().setClassPathResolvingEnabled(false)));
        own(() -> vertx.close().await());
        var meters = ProcessMeters.newRegistry();
        var clickHouse = own(new ClickHouse(vertx, upstream.url(), upstream.account(), upstream.trustedCertificates()));
        var catalog = own(new Catalog(clickHouse, upstream.trustedCertificates()));
        var guards = own(new Guards(
                clickHouse,
                catalog,
                meters,
                new Guards.Options(options.data().resolve("keys"), options.commitTimeout())));
        var listening = new ServerOptions(
                options.host(), options.port(), options.tls(), options.upstream() == null ? upstream.account() : null);
        var server = own(new Server(vertx, clickHouse, guards, meters, listening));
        var sources = own(new Sources(clickHouse, guards, server.ingest(), meters, options.sources()));
        ExecutorService adminWorkers = Executors.newCachedThreadPool();
        own(adminWorkers::shutdown);
        own(() -> server.drain(DRAIN_GRACE));
        var admin = new AdminApi(clickHouse, guards, sources, meters, server.logins()::of, adminWorkers);
        if (functions != null) {
            functions.serve(vertx, admin);
        }
        // Listening comes first, so that a gateway started twice by mistake takes no table over.
        int port = server.listen(admin.keepingHistory(vertx));
        guards.start();
        sources.start();
        return port;
    }

    private void lock(Path data) throws IOException {
        Files.createDirectories(data);
        var file = own(FileChannel.open(data.resolve("lock"), StandardOpenOption.CREATE, StandardOpenOption.WRITE));
        if (file.tryLock() == null) {
            throw new IOException("Another gateway is using " + data + "; give this one a --data of its own");
        }
    }

    private <T extends AutoCloseable> T own(T part) {
        parts.push(part);
        return part;
    }

    @Override
    public synchronized void close() {
        for (AutoCloseable part = parts.poll(); part != null; part = parts.poll()) {
            try {
                part.close();
            } catch (Exception failure) {
                LOG.warn("A part of the gateway did not stop cleanly: {}", failure.toString());
            }
        }
    }
}
