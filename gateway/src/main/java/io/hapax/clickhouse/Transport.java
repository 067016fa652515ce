package io.hapax.clickhouse;

import io.hapax.streams.BulkInput;
import io.hapax.streams.Futures;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.Objects;
import org.apache.commons.io.IOUtils;
import org.jspecify.annotations.Nullable;

/** A blocking socket whose reads and writes time out. For one thread at a time, but any may abort it. */
final class Transport {
    /** The JDK copies each write into a direct buffer of its size, which the thread then keeps. */
    static final int MAX_WRITE_BYTES = 128 << 10;

    /** Wraps a connected socket in TLS. */
    interface Tls {
        Socket secure(Socket plain, String host) throws IOException;
    }

    final URI server;

    private final SocketChannel channel = SocketChannel.open();
    private Socket socket = channel.socket();
    private volatile Duration timeout = Duration.ZERO;
    private volatile @Nullable IOException abortedBy;
    private volatile boolean writing;
    private volatile long writeBeganNanos;
    private boolean writeFailed;
    private boolean endExpected;

    final InputStream in = new BulkInput() {
        @Override
        protected int readSome(byte[] into, int offset, int length) throws IOException {
            try {
                int count = socket.getInputStream().read(into, offset, length);
                if (count < 0 && !endExpected) {
                    throw new EOFException("Connection was closed");
                }
                return count;
            } catch (IOException failure) {
                throw explain(failure);
            }
        }
    };

    final OutputStream out = new OutputStream() {
        @Override
        public void write(int value) throws IOException {
            write(new byte[] {(byte) value});
        }

        @Override
        public void write(byte[] bytes, int offset, int length) throws IOException {
            try {
                for (int done = 0; done < length; done += MAX_WRITE_BYTES) {
                    writeBeganNanos = System.nanoTime();
                    writing = true;
                    socket.getOutputStream().write(bytes, offset + done, Math.min(MAX_WRITE_BYTES, length - done));
                }
            } catch (IOException failure) {
                writeFailed = true;
                throw explain(failure);
            } finally {
                writing = false;
            }
        }
    };

    Transport(URI server) throws IOException {
        this.server = server;
    }

    void connect(Duration limit, Tls tls) throws IOException {
        try {
            setTimeout(limit);
            socket.setTcpNoDelay(true);
            socket.setKeepAlive(true);
            socket.connect(new InetSocketAddress(server.getHost(), ClickHouse.portOf(server)), (int) limit.toMillis());
            socket = ClickHouse.isSecure(server) ? tls.secure(socket, server.getHost()) : socket;
        } catch (IOException failure) {
            throw explain(failure);
        }
    }

    /** How long the server may neither take nor send a byte. */
    void setTimeout(Duration idle) throws IOException {
        timeout = idle;
        socket.setSoTimeout((int) Math.min(Math.max(1, idle.toMillis()), Integer.MAX_VALUE));
    }

    Duration timeout() {
        return timeout;
    }

    /** Until then, the end of the input is an error. HttpCore would take it for the end of the headers, or of a chunk's size. */
    void expectEnd() {
        endExpected = true;
    }

    boolean hasWriteFailed() {
        return writeFailed;
    }

    /** Whether the server has neither closed the connection nor sent anything. It does not wait. */
    boolean isQuiet() {
        try {
            channel.configureBlocking(false);
            boolean quiet = channel.read(ByteBuffer.allocate(1)) == 0;
            channel.configureBlocking(true);
            return quiet;
        } catch (IOException broken) {
            return false;
        }
    }

    /** A socket's own timeout covers only reads, so another thread must call this now and then. */
    void abortIfWriteTimedOut() {
        if (writing && System.nanoTime() - writeBeganNanos > timeout.toNanos()) {
            abort(Futures.timedOut(timeout));
        }
    }

    /** Fails the read or write under way, and all later ones, for that reason. */
    void abort(IOException reason) {
        abortedBy = reason;
        close();
    }

    /** Closes the socket under any TLS, whose own closing would wait for a stalled write. */
    void close() {
        IOUtils.closeQuietly(channel);
    }

    private IOException explain(IOException failure) {
        return Futures.failed(Objects.requireNonNullElse(
                abortedBy, failure instanceof SocketTimeoutException ? Futures.timedOut(timeout) : failure));
    }
}
