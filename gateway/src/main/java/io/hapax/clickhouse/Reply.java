package io.hapax.clickhouse;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.streams.BlockingInput;
import io.hapax.streams.BulkInput;
import io.vertx.core.MultiMap;
import io.vertx.core.http.HttpClientResponse;
import java.io.Closeable;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.time.Duration;
import java.util.Optional;
import java.util.regex.Pattern;

/**
 * ClickHouse's reply, for one thread to read. The statement has succeeded only once {@link #body} has been read to its
 * end. Closing it earlier closes the connection.
 */
public final class Reply implements Closeable {
    public static final String EXCEPTION_CODE = "X-ClickHouse-Exception-Code";

    /** ClickHouse keeps the block that reports a late error within 16 KiB. It must never be read as data. */
    private static final int EXCEPTION_BLOCK_BYTES = 17 << 10;

    private static final int MAX_ERROR_BYTES = 1 << 20;

    private final HttpClientResponse response;
    private final BlockingInput input;
    private final Runnable onClose;
    private final InputStream body = new Checked();

    Reply(HttpClientResponse response, Duration idleTimeout, Runnable onClose) {
        this.onClose = onClose;
        this.response = response;
        this.input = new BlockingInput(response, idleTimeout, EXCEPTION_BLOCK_BYTES);
    }

    public MultiMap headers() {
        return response.headers();
    }

    public Optional<String> header(String name) {
        return Optional.ofNullable(response.getHeader(name));
    }

    /** Throws if the reply is cut short, and a {@link ClickHouseException} if it ends in an error. */
    public InputStream body() {
        return body;
    }

    boolean failed() {
        return response.statusCode() != 200 || header(EXCEPTION_CODE).isPresent();
    }

    /** Reads a failed reply. Without ClickHouse's code it came from a proxy, and says nothing of the outcome. */
    IOException failure() throws IOException {
        try (this) {
            String text = new String(input.readNBytes(MAX_ERROR_BYTES), UTF_8).strip();
            String start = text.substring(0, Math.min(text.length(), 200));
            return errorOf(response, text)
                    .map(IOException.class::cast)
                    .orElse(new IOException(
                            "HTTP " + response.statusCode() + " in place of ClickHouse's answer: " + start));
        }
    }

    /** The error that the response's headers announce. */
    public static Optional<ClickHouseException> errorOf(HttpClientResponse response, String message) {
        int status = response.statusCode() == 200 ? 500 : response.statusCode();
        return Optional.ofNullable(response.getHeader(EXCEPTION_CODE))
                .filter(digits -> digits.matches("\\d{1,9}"))
                .map(digits -> new ClickHouseException(Integer.parseInt(digits), status, message));
    }

    private Optional<ClickHouseException> lateError() {
        return header("X-ClickHouse-Exception-Tag").flatMap(tag -> {
            String tail = new String(input.unread(), UTF_8);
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

    @Override
    public void close() {
        onClose.run();
        if (!input.ended()) {
            response.request().reset();
        }
        input.close();
    }

    private final class Checked extends BulkInput {
        private boolean tailChecked;

        @Override
        protected int readSome(byte[] target, int offset, int length) throws IOException {
            try {
                // A proxy may end cleanly a reply that ClickHouse left unfinished.
                if (!tailChecked && input.awaitEndOrBytes()) {
                    if (lateError().isPresent()) {
                        throw new EOFException();
                    }
                    tailChecked = true;
                }
                return input.read(target, offset, tailChecked ? length : Math.min(length, input.beforeWithheld()));
            } catch (IOException e) {
                throw lateError().map(IOException.class::cast).orElse(e);
            }
        }

        @Override
        public int available() {
            return input.available();
        }

        @Override
        public void close() {
            Reply.this.close();
        }
    }
}
