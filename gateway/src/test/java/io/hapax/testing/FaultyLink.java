package io.hapax.testing;

import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import org.apache.commons.io.IOUtils;

/**
 * A loopback proxy that does to chosen requests what a bad network would. Thread-safe.
 *
 * <p>It reads each request whole before it forwards any of it, and likewise each reply. Half a request is dropped.
 *
 * <pre>{@code
 * Trap late = link.once("INSERT INTO", Fault.hangUp().then(Fault.hold()));
 * // The insert fails, and its sender recovers. Then:
 * Message serverSaid = late.release();
 * }</pre>
 */
public final class FaultyLink implements AutoCloseable {
    private static final int BACKLOG = 512;
    private static final long PATIENCE_SECONDS = 60;

    /** A fault that waits for its request. */
    public static final class Trap {
        private final Predicate<Message> matches;
        private final Fault fault;
        private final CompletableFuture<Message> sprung = new CompletableFuture<>();
        private final CompletableFuture<Void> released = new CompletableFuture<>();
        private final CompletableFuture<Message> serverReply = new CompletableFuture<>();

        private Trap(Predicate<Message> matches, Fault fault) {
            this.matches = matches;
            this.fault = fault;
        }

        /** Whether a request is being held, or has met the whole fault. */
        public boolean isSprung() {
            return sprung.isDone();
        }

        /** Waits for {@link #isSprung()}, and returns the request. */
        public Message awaitSprung() {
            return await(sprung);
        }

        /** Lets a held request go on, and waits for what the server says to it. */
        public Message release() {
            released.complete(null);
            return await(serverReply);
        }

        private static Message await(CompletableFuture<Message> future) {
            return future.copy().orTimeout(PATIENCE_SECONDS, TimeUnit.SECONDS).join();
        }
    }

    private final URI server;
    private final int port;
    private final List<Trap> traps = new CopyOnWriteArrayList<>();
    private final Set<Trap> armedOnce = ConcurrentHashMap.newKeySet();
    private final Set<Trap> armedAlways = ConcurrentHashMap.newKeySet();
    private final Set<Socket> clients = ConcurrentHashMap.newKeySet();
    private ServerSocket listener;
    private CompletableFuture<Void> accepting;

    private FaultyLink(URI server) {
        this.server = server;
        this.port = listen(0);
    }

    public static FaultyLink to(URI server) {
        return new FaultyLink(server);
    }

    public URI url() {
        return URI.create("http://127.0.0.1:" + port);
    }

    /** Applies the fault to the next request whose percent-decoded first line or whose body holds the text. */
    public Trap once(String text, Fault fault) {
        return once(request -> request.contains(text), fault);
    }

    /** A request meets at most one fault: the earliest that matches it. */
    public Trap once(Predicate<Message> matches, Fault fault) {
        return arm(armedOnce, new Trap(matches, fault));
    }

    /** Applies the fault to every matching request until {@link #heal()}. */
    public Trap always(Predicate<Message> matches, Fault fault) {
        return arm(armedAlways, new Trap(matches, fault));
    }

    /** Breaks the open connections, and refuses new ones until {@link #heal()}. Held requests stay held. */
    public synchronized void refuseConnections() {
        IOUtils.closeQuietly(listener);
        accepting.join();
        clients.forEach(IOUtils::closeQuietly);
    }

    /** Disarms the waiting faults, and accepts connections again on the same port. */
    public synchronized void heal() {
        armedOnce.clear();
        armedAlways.clear();
        if (listener.isClosed()) {
            listen(port);
        }
    }

    /** Requests that are still held are never delivered. */
    @Override
    public void close() {
        refuseConnections();
        traps.forEach(trap -> trap.released.cancel(false));
    }

    private Trap arm(Set<Trap> armed, Trap trap) {
        armed.add(trap);
        traps.add(trap);
        return trap;
    }

    private int listen(int wantedPort) {
        try {
            ServerSocket socket = new ServerSocket();
            socket.setReuseAddress(true);
            socket.bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), wantedPort), BACKLOG);
            listener = socket;
            accepting = CompletableFuture.runAsync(() -> acceptUntilClosed(socket), FaultyLink::spawn);
            return socket.getLocalPort();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private void acceptUntilClosed(ServerSocket socket) {
        try {
            while (true) {
                Socket client = socket.accept();
                clients.add(client);
                spawn(() -> serve(client));
            }
        } catch (IOException e) {
            IOUtils.closeQuietly(socket);
        }
    }

    private void serve(Socket client) {
        try (client) {
            InputStream in = new BufferedInputStream(client.getInputStream());
            Message request = Message.readRequest(in, client);
            while (request.isWhole() && pass(request, client)) {
                request = Message.readRequest(in, client);
            }
        } catch (IOException e) {
            // One of the two ends has gone, and closing tells the other.
        } finally {
            clients.remove(client);
        }
    }

    /** Returns whether the connection can take another request. */
    private boolean pass(Message request, Socket client) throws IOException {
        Trap trap = trapFor(request);
        Exchange exchange = new Exchange(request, client, server, () -> {
            trap.sprung.complete(request);
            trap.released.join();
        });
        try (exchange) {
            trap.fault.steps.apply(exchange);
            trap.sprung.complete(request);
            exchange.finish();
            return !client.isClosed();
        } catch (RuntimeException | AssertionError e) {
            // A callback failed, or the link closed on a held request. The trap reports that to the test.
            trap.sprung.completeExceptionally(e);
            trap.serverReply.completeExceptionally(e);
            return false;
        } finally {
            trap.sprung.complete(request);
            trap.serverReply.complete(exchange.serverReply());
        }
    }

    private Trap trapFor(Message request) {
        for (Trap trap : traps) {
            boolean always = armedAlways.contains(trap);
            if ((always || armedOnce.contains(trap))
                    && trap.matches.test(request)
                    && (always || armedOnce.remove(trap))) {
                return trap;
            }
        }
        return new Trap(any -> true, Fault.none());
    }

    private static void spawn(Runnable task) {
        Thread thread = new Thread(task, "faulty-link");
        thread.setDaemon(true);
        thread.start();
    }
}
