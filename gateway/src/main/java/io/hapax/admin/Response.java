package io.hapax.admin;

import io.hapax.store.server.Json;
import io.vertx.core.buffer.Buffer;
import io.vertx.core.json.JsonObject;
import java.io.IOException;

/** The status and body of the response to an admin call. */
record Response(int status, String contentType, Buffer body) {
    static Response ok(Object value) throws IOException {
        return json(200, value);
    }

    static Response json(int status, Object value) throws IOException {
        return rawJson(status, Json.MAPPER.writerWithDefaultPrettyPrinter().writeValueAsString(value));
    }

    static Response error(int status, String reason) {
        return rawJson(status, JsonObject.of("error", reason).encode());
    }

    static Response rawJson(int status, String json) {
        return new Response(status, "application/json", Buffer.buffer(json + "\n"));
    }
}
