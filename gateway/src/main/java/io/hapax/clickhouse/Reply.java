package io.hapax.clickhouse;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.streams.BulkInput;
import io.vertx.core.MultiMap;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.util.Optional;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * ClickHouse's reply, for one thread to read. The statement has succeeded only once {@link #body} has been read to its
 * end. Closing it earlier closes the connection.
 */
public final class Reply implements Closeable {
    public static final String EXCEPTION_CODE = "X-ClickHouse-Exception-Code";

    /** ClickHouse keeps the block that reports a late error within 16 KiB. It must never be read as data. */
    private static final int EXCEPTION_BLOCK_BYTES = 17 << 10;

    private static final int MAX_ERROR_BYTES = 1 << 20;

    private static final int MAX_BUFFER_BYTES = 128 << 10;

    private final Connection.Response response;
    private final Release release;
    private final InputStream body = new Checked();

    /** What has been received of the body, and not yet read. */
    private byte[] buffer = new byte[512];

    private int from;
    private int to;
    private boolean ended;
    private boolean closed;
    private @Nullable IOException broken;

    interface Release {
        /** Gives the connection back, and tells whether the whole response has been received. */
        void run(boolean finished);
    }

    Reply(Connection.Response response, Release release) {
        this.response = response;
        this.release = release;
    }

    public MultiMap headers() {
        return response.headers();
    }

    public Optional<String> header(String name) {
        return Optional.ofNullable(response.headers().get(name));
    }

    /** Throws if the reply is cut short, and a {@link ClickHouseException} if it ends in an error. */
    public InputStream body() {
        return body;
    }

    boolean failed() {
        return response.status() != 200 || header(EXCEPTION_CODE).isPresent();
    }

    /** Reads a failed reply. Without ClickHouse's code it came from a proxy, and says nothing of the outcome. */
    IOException failure() throws IOException {
        try (this) {
            byte[] bytes = response.body().readNBytes(MAX_ERROR_BYTES);
            ended = bytes.length < MAX_ERROR_BYTES;
            String text = new String(bytes, UTF_8).strip();
            String start = text.substring(0, Math.min(text.length(), 200));
            return errorOf(response.status(), response.headers(), text)
                    .map(IOException.class::cast)
                    .orElse(new IOException(
                            "HTTP " + response.status() + " in place of ClickHouse's answer: " + start));
        }
    }

    /** The error that the response's headers announce. */
    public static Optional<ClickHouseException> errorOf(int httpStatus, MultiMap headers, String message) {
        int status = httpStatus == 200 ? 500 : httpStatus;
        return Optional.ofNullable(headers.get(EXCEPTION_CODE))
                .filter(digits -> digits.matches("\\d{1,9}"))
                .map(digits -> new ClickHouseException(Integer.parseInt(digits), status, message));
    }

    private Optional<ClickHouseException> lateError() {
        return header("X-ClickHouse-Exception-Tag").flatMap(tag -> {
            String tail = new String(buffer, from, to - from, UTF_8);
            int start = tail.indexOf("__exception__\r\n" + tag);
            if (start < 0) {
                return Optional.empty();
            }
            return Pattern.compile("\r\n(Code: (\\d{1,9}).*)\n\\d+ " + Pattern.quote(tag), Pattern.DOTALL)
                    .matcher(tail.substring(start))
                    .results()
                    .findFirst()
                    .map(block -> new ClickHouseException(Integer.parseInt(block.group(2)), 500, block.group(1)));
        });
    }

    private void receiveMore() {
        if (to == buffer.length) {
            byte[] next = buffer.length < MAX_BUFFER_BYTES ? new byte[4 * buffer.length] : buffer;
            System.arraycopy(buffer, from, next, 0, to - from);
            buffer = next;
            to -= from;
            from = 0;
        }
        try {
            int count = response.body().read(buffer, to, buffer.length - to);
            to += Math.max(count, 0);
            ended = count < 0;
            // A proxy may end cleanly a reply that ClickHouse left unfinished.
            broken = ended ? lateError().orElse(null) : null;
        } catch (IOException failure) {
            broken = lateError().map(IOException.class::cast).orElse(failure);
        }
    }

    @Override
    public void close() {
        if (!closed) {
            closed = true;
            release.run(ended);
        }
    }

    private final class Checked extends BulkInput {
        @Override
        protected int readSome(byte[] target, int offset, int length) throws IOException {
            if (closed) {
                throw new IOException("The reply is closed");
            }
            while (broken == null && !ended && available() == 0) {
                receiveMore();
            }
            if (broken != null) {
                throw broken;
            }
            int count = Math.min(length, available());
            System.arraycopy(buffer, from, target, offset, count);
            from += count;
            return count == 0 ? -1 : count;
        }

        @Override
        public int available() {
            return Math.max(0, to - from - (ended ? 0 : EXCEPTION_BLOCK_BYTES));
        }

        @Override
        public void close() {
            Reply.this.close();
        }
    }
}
