package io.hapax.admin;

import io.hapax.store.server.Json;
import io.vertx.core.buffer.Buffer;
import java.io.IOException;

/** A complete reply. */
record Answer(int status, String contentType, Buffer body) {
    static Answer json(int status, Object value) throws IOException {
        return text(
                status,
                "application/json",
                Json.MAPPER.writerWithDefaultPrettyPrinter().writeValueAsString(value) + "\n");
    }

    static Answer text(int status, String contentType, String text) {
        return new Answer(status, contentType, Buffer.buffer(text));
    }
}
