package io.hapax.http;

import io.hapax.cluster.Peers;
import io.hapax.streams.Futures;
import io.vertx.core.Vertx;
import io.vertx.core.http.HttpServer;
import io.vertx.core.net.ServerSSLOptions;
import java.io.IOException;
import java.time.Duration;
import java.util.Collection;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Switches the listeners to a renewed certificate. Open connections keep the old one. Thread-safe. */
final class CertificateReloader {
    private static final Logger LOG = LoggerFactory.getLogger(CertificateReloader.class);
    private static final Duration TIMEOUT = Duration.ofSeconds(30);

    private final Vertx vertx;
    private final ServerOptions.Tls files;
    private final Peers peers;
    private volatile ServerCertificate served;
    private String lastProblem = "";

    CertificateReloader(Vertx vertx, ServerOptions.Tls files, Peers peers) throws IOException {
        this.vertx = vertx;
        this.files = files;
        this.peers = peers;
        this.served = ServerCertificate.read(files);
    }

    ServerCertificate served() {
        return served;
    }

    /** Files that cannot be used leave the old certificate in place, with one warning for each problem. */
    synchronized void reloadIfChanged(Collection<HttpServer> listeners) {
        try {
            ServerCertificate renewed = ServerCertificate.read(files);
            if (!renewed.equals(served)) {
                var options = new ServerSSLOptions().setKeyCertOptions(renewed.checked(vertx));
                // Peers pin the certificate, so they must accept both before the switch.
                peers.publishCertificates(renewed.leaf() + "\n" + served.leaf());
                for (HttpServer listener : listeners) {
                    Futures.await(listener.updateSSLOptions(options), TIMEOUT);
                }
                served = renewed;
                LOG.info("Loaded the new TLS certificate from {}", files.certificate());
                peers.publishCertificates(renewed.leaf());
            }
            lastProblem = "";
        } catch (IOException failure) {
            if (!lastProblem.equals(failure.toString())) {
                LOG.warn("Could not reload the TLS certificate: {}", failure.toString());
            }
            lastProblem = failure.toString();
        }
    }
}
