package io.hapax.clickhouse;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;

/** A multipart/form-data body for ClickHouse, whose files are external tables. Names must need no escaping. */
public final class Multipart implements Request.Body {
    private final String boundary = UUID.randomUUID().toString();
    private final List<Request.Body> pieces = new ArrayList<>();

    public String contentType() {
        return "multipart/form-data; boundary=" + boundary;
    }

    public Multipart field(String name, byte[] value) {
        return part(name, "", out -> out.write(value));
    }

    public Multipart file(String name, Request.Body content) {
        return part(name, "; filename=\"data\"", content);
    }

    private Multipart part(String name, String attributes, Request.Body content) {
        String head = "--%s\r\nContent-Disposition: form-data; name=\"%s\"%s\r\n\r\n";
        pieces.addAll(List.of(text(head.formatted(boundary, name, attributes)), content, text("\r\n")));
        return this;
    }

    private static Request.Body text(String text) {
        return out -> out.write(text.getBytes(UTF_8));
    }

    @Override
    public void writeTo(OutputStream out) throws IOException {
        for (Request.Body piece : pieces) {
            piece.writeTo(out);
        }
        text("--" + boundary + "--\r\n").writeTo(out);
    }
}
