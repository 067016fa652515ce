package io.hapax.http;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Multipart;
import io.hapax.compress.Compression;
import io.hapax.ingest.BufferBudget;
import io.hapax.ingest.InputBuffer;
import io.hapax.sql.Statement;
import io.hapax.sql.Tokenizer;
import io.hapax.streams.BulkInput;
import io.hapax.streams.Spool;
import io.hapax.upsert.ddl.StatementReader;
import io.vertx.core.http.HttpServerRequest;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * A request's statement and rows, whether they come in the URL, the body or a form. It reads only as far as the
 * statement, so the body can still be relayed as it came. For the request's worker thread.
 */
final class RequestBody implements Closeable {
    private static final int FIRST_READ_BYTES = 4 << 10;

    /** Compressed bytes that are kept for relaying while the statement in them is read. */
    private static final int MAX_RECORDED_BYTES = 256 << 20;

    private final Exchange exchange;
    private final MultipartForm form = new MultipartForm();
    private final boolean multipart;
    private final Spool recorded = new Spool();
    private final boolean compressed;
    private final InputStream decoded;
    private final InputBuffer text;
    private boolean recording = true;
    private int bodyStart;

    RequestBody(Exchange exchange, BufferBudget budget) {
        HttpServerRequest request = exchange.request;
        this.exchange = exchange;
        this.multipart = MultipartForm.isSentBy(request);
        this.compressed =
                !multipart && (request.getHeader("Content-Encoding") != null || exchange.parameters.isOn("decompress"));
        this.decoded = multipart ? InputStream.nullInputStream() : compressed ? new Decoded() : exchange.body;
        this.text = new InputBuffer(budget, decoded, multipart ? null : exchange.body);
    }

    /** Reads what precedes the body's bytes: the URL's query and a newline, or a whole form. */
    void open() throws IOException {
        byte[] inUrl = exchange.parameters.query();
        byte[] first = inUrl;
        if (multipart) {
            form.read(exchange.request.getHeader("Content-Type"), exchange.body);
            first = form.statement(inUrl);
        } else if (inUrl.length > 0) {
            first = Arrays.copyOf(inUrl, inUrl.length + 1);
            first[inUrl.length] = '\n';
        }
        text.prepend(first);
        bodyStart = first.length;
    }

    MultipartForm form() {
        return form;
    }

    /** @param parameters named without {@code param_} */
    Statement statement(Map<String, String> parameters) throws IOException {
        while (true) {
            Statement statement = Statement.parse(text.bytes(), text.to(), text.ended(), parameters);
            if (!(statement instanceof Statement.NeedMore)) {
                return statement;
            }
            text.fill(Math.max(FIRST_READ_BYTES, 2 * text.to()));
        }
    }

    /** Whether a token of the statement, without its rows, passes the test. */
    boolean anyToken(Statement statement, Predicate<Tokenizer> test) {
        Statement.Source source = statement instanceof Statement.Insert insert ? insert.source() : null;
        Statement.Source rows = source instanceof Statement.Select select ? select.input() : source;
        var tokens =
                new Tokenizer(text.bytes(), 0, rows instanceof Statement.Data data ? data.offset() : text.to(), true);
        for (tokens.next(); tokens.hasToken(); tokens.next()) {
            if (test.test(tokens)) {
                return true;
            }
        }
        return false;
    }

    /** Whether the text is one statement that begins with one of these runs of keywords. */
    boolean startsWithAny(List<String> openings) {
        return openings.stream().anyMatch(this::startsWith)
                && !anyToken(new Statement.Unknown(), tokens -> tokens.is("PARALLEL"));
    }

    private boolean startsWith(String keywords) {
        Tokenizer tokens = new Tokenizer(text.bytes(), 0, text.to(), true).peek();
        return Arrays.stream(keywords.split(" ", -1)).allMatch(tokens::accept);
    }

    /** Only for a statement that has been read to its end. */
    String text() {
        return new String(text.bytes(), 0, text.to(), UTF_8);
    }

    /** Only for a statement that has been read to its end. */
    StatementReader reader() {
        return new StatementReader(text.bytes(), text.to());
    }

    /** The decoded request from that offset on. It can no longer be relayed. */
    InputBuffer rowsFrom(int offset) {
        recording = false;
        String length = exchange.request.getHeader("Content-Length");
        text.expect(length == null ? 0 : bodyStart + Long.parseLong(length.strip()) + 1);
        text.moveTo(offset);
        return text;
    }

    void relay(Relay relay) throws IOException {
        if (multipart) {
            Multipart rewritten = form.rewrite(true);
            relay.headers.set("Content-Type", rewritten.contentType()).remove("Content-Length");
            relay.send(rewritten::writeTo);
        } else if (compressed) {
            text.close();
            decoded.close();
            relay.sendStreaming(out -> recorded.replay().transferTo(out));
        } else {
            relay.sendStreaming(out -> {
                out.write(text.bytes(), bodyStart, text.to() - bodyStart);
                text.close();
            });
        }
    }

    @Override
    public void close() throws IOException {
        try (form;
                recorded;
                text) {
            if (compressed) {
                decoded.close();
            }
        }
    }

    /** Starts decoding on first use, since a statement in the URL may show that the body need not be read. */
    private final class Decoded extends BulkInput {
        private @Nullable InputStream decoder;

        @Override
        protected int readSome(byte[] target, int offset, int length) throws IOException {
            if (decoder == null) {
                String encoding = exchange.request.getHeader("Content-Encoding");
                decoder = Compression.decode(new Recorder(), encoding, exchange.parameters.isOn("decompress"));
            }
            return decoder.read(target, offset, length);
        }

        @Override
        public void close() throws IOException {
            if (decoder != null) {
                decoder.close();
                decoder = null;
            }
        }
    }

    private final class Recorder extends BulkInput {
        @Override
        protected int readSome(byte[] target, int offset, int length) throws IOException {
            int count = exchange.body.read(target, offset, length);
            if (recording && count > 0) {
                if (recorded.size() > MAX_RECORDED_BYTES) {
                    throw ErrorCode.LIMIT_EXCEEDED.because(
                            "the statement does not end within 256 MiB of compressed bytes");
                }
                recorded.write(target, offset, count);
            }
            return count;
        }
    }
}
