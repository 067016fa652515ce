package io.hapax.cli;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.store.server.Json;
import io.hapax.streams.Futures;
import io.vertx.core.MultiMap;
import io.vertx.core.http.HttpMethod;
import java.io.IOException;
import java.time.Duration;
import java.util.Map;

/** Makes admin calls under the client's account. */
record AdminClient(ClickHouse gateway) {
    /** Verifying reads a whole table. */
    private static final Duration TIMEOUT = Duration.ofHours(24);

    /** The gateway answered with an error, or would. */
    static final class Refusal extends IOException {
        private static final long serialVersionUID = 1;

        final int status;

        Refusal(int status, String reason) {
            super(reason);
            this.status = status;
        }
    }

    JsonNode get(String path) throws IOException {
        return call(HttpMethod.GET, path, Map.of());
    }

    JsonNode call(HttpMethod method, String path, Map<String, ?> body) throws IOException {
        record Answer(int status, String text) {}
        String json = body.isEmpty() ? "" : Json.MAPPER.writeValueAsString(body);
        MultiMap login =
                MultiMap.caseInsensitiveMultiMap().addAll(gateway.account().headers());
        Answer answer = Futures.await(
                gateway.open(method, path, login)
                        .compose(request -> request.send(json)
                                .compose(reply ->
                                        reply.body().map(text -> new Answer(reply.statusCode(), text.toString())))),
                TIMEOUT);
        try {
            JsonNode value = Json.MAPPER.readTree(answer.text);
            if (answer.status >= 300) {
                throw new Refusal(
                        answer.status,
                        value.path("error").asText(value.path("message").asText(answer.text)));
            }
            return value;
        } catch (JsonProcessingException notJson) {
            throw new IOException(gateway.url() + " did not answer as a gateway does (HTTP " + answer.status
                    + "); --url must name Hapax, not ClickHouse");
        }
    }
}
