package io.hapax.replicas;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.util.concurrent.CompletableFuture;
import org.apache.commons.io.function.IORunnable;

/** A loopback relay of bytes that can be cut. Unlike a {@link io.hapax.testing.FaultyLink}, it holds no request back. */
final class TcpLink implements AutoCloseable {
    private final ServerSocket listener = new ServerSocket(0, 512, InetAddress.getLoopbackAddress());
    private volatile CompletableFuture<Void> open = CompletableFuture.completedFuture(null);

    TcpLink(URI server) throws IOException {
        spawn(() -> {
            while (true) {
                Socket client = listener.accept();
                spawn(() -> relay(client, server));
            }
        });
    }

    URI url() {
        return URI.create("http://127.0.0.1:" + listener.getLocalPort());
    }

    /** Lets no byte through until {@link #heal}. Those sent meanwhile then arrive, even if their sender has given up. */
    void cut() {
        open = new CompletableFuture<>();
    }

    void heal() {
        open.complete(null);
    }

    private void relay(Socket client, URI url) throws IOException {
        try (client;
                var server = new Socket(url.getHost(), url.getPort())) {
            spawn(() -> copy(client, server));
            copy(server, client);
        }
    }

    private void copy(Socket from, Socket to) throws IOException {
        to.setTcpNoDelay(true);
        var bytes = new byte[16 << 10];
        try {
            for (int count; (count = from.getInputStream().read(bytes)) >= 0; ) {
                open.join();
                to.getOutputStream().write(bytes, 0, count);
            }
        } finally {
            open.join();
            to.shutdownOutput();
        }
    }

    private static void spawn(IORunnable task) {
        var thread = new Thread(() -> {
            try {
                task.run();
            } catch (IOException closed) {
                // One of the ends has gone, and closing tells the other.
            }
        });
        thread.setDaemon(true);
        thread.start();
    }

    @Override
    public void close() throws IOException {
        heal();
        listener.close();
    }
}
