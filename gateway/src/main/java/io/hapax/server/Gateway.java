package io.hapax.server;

import io.hapax.admin.AdminApi;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.cluster.Peers;
import io.hapax.embedded.EmbeddedClickHouse;
import io.hapax.embedded.EmbeddedFunctions;
import io.hapax.embedded.SupervisedEngine;
import io.hapax.http.Server;
import io.hapax.http.ServerOptions;
import io.hapax.kafka.Sources;
import io.hapax.store.server.Catalog;
import io.hapax.tables.Tables;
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
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A running gateway. Closing it hands its tables to other gateways, finishes the requests in progress and saves checkpoints. */
public final class Gateway implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Gateway.class);
    private static final Duration DRAIN_GRACE = Duration.ofSeconds(20);

    private final Deque<AutoCloseable> closeables = new ConcurrentLinkedDeque<>();
    private final URI url;

    /** Returns once it listens. A ClickHouse that is down is waited for, and inserts fail until it is up. */
    public Gateway(GatewayOptions options) throws IOException {
        try {
            url = start(options);
        } catch (IOException | RuntimeException failure) {
            close();
            throw failure;
        }
    }

    public URI url() {
        return url;
    }

    private URI start(GatewayOptions options) throws IOException {
        lock(options.data());
        GatewayOptions.Upstream upstream = options.upstream();
        EmbeddedFunctions functions = null;
        if (upstream == null) {
            Path directory = options.data().resolve("clickhouse");
            functions = new EmbeddedFunctions(directory);
            EmbeddedClickHouse engine =
                    closeLater(new SupervisedEngine(directory, functions)).current();
            upstream = new GatewayOptions.Upstream(engine.url(), engine.account(), null);
        }
        Vertx vertx = Vertx.vertx(new VertxOptions()
                .setEventLoopPoolSize(Runtime.getRuntime().availableProcessors())
                .setFileSystemOptions(new FileSystemOptions().setClassPathResolvingEnabled(false)));
        closeLater(() -> vertx.close().await());
        var meters = ProcessMeters.newRegistry();
        var clickHouse =
                closeLater(new ClickHouse(vertx, upstream.url(), upstream.account(), upstream.trustedCertificates()));
        var catalog = closeLater(new Catalog(clickHouse, upstream.trustedCertificates()));
        var tables = closeLater(new Tables(
                vertx,
                clickHouse,
                catalog,
                meters,
                new Tables.Options(upstream.replicas(), options.data().resolve("keys"), options.commitTimeout())));
        var listening = new ServerOptions(
                options.host(), options.port(), options.tls(), options.upstream() == null ? upstream.account() : null);
        var server = closeLater(new Server(vertx, clickHouse, tables, meters, listening));
        var sources = new Sources(clickHouse, tables, server.ingest(), meters, options.sources());
        ExecutorService adminWorkers = Executors.newCachedThreadPool();
        closeLater(adminWorkers::shutdown);
        closeLater(() -> server.drain(DRAIN_GRACE));
        closeLater(server::awaitLoadBalancer);
        // Sources stop before the port closes, since their last commits may call the SQL functions.
        closeLater(sources);
        closeLater(tables.peers().leases()::leave);
        var admin = new AdminApi(vertx, clickHouse, tables, sources, meters, server.logins(), adminWorkers);
        if (functions != null) {
            functions.serve(vertx, admin);
        }
        // Listening comes first, so that a gateway started twice by mistake takes no table over.
        int port = server.listen(admin);
        tables.start(addressOf(options, port, server.certificate()));
        sources.start();
        return urlOf(options, options.host(), port);
    }

    private static URI urlOf(GatewayOptions options, String host, int port) {
        return URI.create((options.tls() == null ? "http://" : "https://")
                + (host.contains(":") ? "[" + host + "]" : host) + ":" + port);
    }

    /** Other gateways pin this one's certificate, so its host name need not match the address. */
    private static Peers.Address addressOf(GatewayOptions options, int port, String certificate) {
        String host = Set.of("0.0.0.0", "::").contains(options.host()) ? "127.0.0.1" : options.host();
        return new Peers.Address(
                Objects.requireNonNullElse(options.advertised(), urlOf(options, host, port)),
                certificate,
                options.data().resolve("id"));
    }

    private void lock(Path data) throws IOException {
        Files.createDirectories(data);
        var file =
                closeLater(FileChannel.open(data.resolve("lock"), StandardOpenOption.CREATE, StandardOpenOption.WRITE));
        if (file.tryLock() == null) {
            throw new IOException("Another gateway is using " + data + "; give this one a --data of its own");
        }
    }

    private <T extends AutoCloseable> T closeLater(T part) {
        closeables.push(part);
        return part;
    }

    @Override
    public synchronized void close() {
        for (AutoCloseable part = closeables.poll(); part != null; part = closeables.poll()) {
            try {
                part.close();
            } catch (Exception failure) {
                LOG.warn("A part of the gateway did not stop cleanly: {}", failure.toString());
            }
        }
    }
}
