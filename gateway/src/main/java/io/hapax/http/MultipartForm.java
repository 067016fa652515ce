package io.hapax.http;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Multipart;
import io.hapax.clickhouse.UrlParameters;
import io.hapax.streams.Spool;
import io.vertx.core.buffer.Buffer;
import io.vertx.core.http.HttpServerRequest;
import java.io.ByteArrayOutputStream;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.commons.fileupload.FileUploadBase.FileUploadIOException;
import org.apache.commons.fileupload.MultipartStream;
import org.apache.commons.fileupload.ParameterParser;
import org.apache.commons.io.IOUtils;
import org.apache.commons.io.output.CloseShieldOutputStream;
import org.apache.commons.io.output.ThresholdingOutputStream;

/**
 * A multipart body: fields, which may hold the statement, and files, which are external tables. Like ClickHouse, the
 * gateway reads all of it before it runs anything. It relays a rewritten form, so that ClickHouse cannot find a field
 * that the gateway missed. For one thread.
 */
public final class MultipartForm implements Closeable {
    static final String CONTENT_TYPE = "multipart/form-data";

    /** Each is at least ClickHouse's default. */
    private static final int MAX_PARTS = 1000;

    private static final int MAX_FIELD_BYTES = 1 << 20;
    private static final long MAX_BYTES = 1L << 30;
    private static final int MAX_PART_HEADER_BYTES = 8 << 10;

    private static final Pattern DISPOSITION = Pattern.compile("(?im)^Content-Disposition:(.*)$");

    private final List<Field> fields = new ArrayList<>();
    private final List<File> files = new ArrayList<>();

    /** The contents of all files, one after another. */
    private final Spool contents = new Spool();

    private record Field(String name, Buffer value) {}

    private record File(String name, long size) {}

    public static boolean describesExternalTable(String parameter) {
        return parameter.matches(".*_(structure|types|format|decompress)");
    }

    static boolean isSentBy(HttpServerRequest request) {
        return Objects.requireNonNullElse(request.getHeader("Content-Type"), "").startsWith(CONTENT_TYPE);
    }

    void read(String contentType, InputStream body) throws IOException {
        try {
            byte[] mark = Objects.requireNonNullElse(attributes(contentType).get("boundary"), "")
                    .getBytes(ISO_8859_1);
            var parts = new MultipartStream(body, mark, 16 << 10, null);
            parts.setHeaderEncoding(UTF_8.name());
            parts.setPartHeaderSizeMax(MAX_PART_HEADER_BYTES);
            if (!parts.skipPreamble()) {
                throw new MultipartStream.MalformedStreamException("it has no part");
            }
            do {
                readPart(parts);
            } while (parts.readBoundary());
            body.transferTo(OutputStream.nullOutputStream());
        } catch (MultipartStream.MalformedStreamException | FileUploadIOException | IllegalArgumentException e) {
            // The parser reports a broken connection in the same way; this read throws the real cause.
            body.transferTo(OutputStream.nullOutputStream());
            throw ErrorCode.BAD_ARGUMENTS.because("the multipart body is malformed: " + e.getMessage());
        }
    }

    private void readPart(MultipartStream parts) throws IOException {
        Matcher disposition = DISPOSITION.matcher(parts.readHeaders());
        Map<String, String> attributes = attributes(disposition.find() ? disposition.group(1) : "");
        String name = Objects.requireNonNullElse(attributes.get("name"), "").strip();
        if (!name.matches("[^\"\\\\\\p{Cntrl}]+")) {
            throw ErrorCode.BAD_ARGUMENTS.because("a multipart part has no name, or a quote or backslash in its name");
        }
        if (fields.size() + files.size() == MAX_PARTS) {
            throw ErrorCode.LIMIT_EXCEEDED.because("a multipart body may have " + MAX_PARTS + " parts at most");
        }
        if (attributes.containsKey("filename")) {
            long before = contents.size();
            parts.readBodyData(limited(contents, MAX_BYTES - before, "files may hold 1 GiB together"));
            files.add(new File(name, contents.size() - before));
        } else {
            var value = new ByteArrayOutputStream();
            int used = fields.stream().mapToInt(field -> field.value().length()).sum();
            parts.readBodyData(limited(value, MAX_FIELD_BYTES - used, "fields may hold 1 MiB together"));
            fields.add(new Field(name, Buffer.buffer(value.toByteArray())));
        }
    }

    private static Map<String, String> attributes(String header) {
        var parser = new ParameterParser();
        parser.setLowerCaseNames(true);
        return parser.parse(header, ';');
    }

    private static OutputStream limited(OutputStream out, long maxBytes, String limit) {
        return new ThresholdingOutputStream(
                (int) maxBytes,
                exceeded -> {
                    throw ErrorCode.LIMIT_EXCEEDED.because("a multipart body's " + limit);
                },
                any -> CloseShieldOutputStream.wrap(out));
    }

    /** The whole statement: ClickHouse joins its pieces with nothing between them. */
    byte[] statement(byte[] inUrl) {
        var text = new ByteArrayOutputStream();
        text.writeBytes(inUrl);
        fields.stream()
                .filter(MultipartForm::isQuery)
                .forEach(field -> text.writeBytes(field.value().getBytes()));
        return text.toByteArray();
    }

    private static boolean isQuery(Field field) {
        return field.name().equals("query");
    }

    /** Adds the query parameters that the map lacks. */
    void addQueryParameters(Map<String, String> parameters) {
        fields.stream()
                .filter(field -> field.name().startsWith(UrlParameters.QUERY_PARAMETER))
                .forEach(field ->
                        parameters.putIfAbsent(field.name(), field.value().toString(UTF_8)));
    }

    boolean hasFiles() {
        return !files.isEmpty();
    }

    /** The form as a new body, which may be written once. */
    Multipart rewrite(boolean withStatement) {
        var form = new Multipart();
        fields.stream()
                .filter(field -> withStatement || !isQuery(field))
                .forEach(field -> form.field(field.name(), field.value().getBytes()));
        InputStream all = contents.replay();
        files.forEach(file -> form.file(file.name(), out -> IOUtils.copyLarge(all, out, 0, file.size())));
        return form;
    }

    @Override
    public void close() throws IOException {
        contents.close();
    }
}
