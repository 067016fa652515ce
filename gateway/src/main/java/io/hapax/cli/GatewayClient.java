package io.hapax.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import io.hapax.api.InsertResult;
import io.hapax.clickhouse.Reply;
import io.hapax.clickhouse.Request;
import io.hapax.server.GatewayOptions.Upstream;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.store.server.Json;
import io.hapax.streams.Futures;
import io.vertx.core.MultiMap;
import io.vertx.core.http.HttpMethod;
import io.vertx.core.json.JsonArray;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;

/** Talks to a gateway as any user's program would. */
final class GatewayClient implements AutoCloseable {
    /** Verifying reads a whole table, and an insert may wait for such a read. */
    static final Duration PATIENCE = Duration.ofHours(24);

    private final Link link;

    /** An admin call that the gateway answered with an error. */
    static final class Refusal extends IOException {
        private static final long serialVersionUID = 1;

        final int status;

        Refusal(int status, String reason) {
            super(reason);
            this.status = status;
        }
    }

    GatewayClient(Upstream gateway) {
        link = new Link(gateway);
    }

    String query(String sql) throws IOException {
        return link.server.text(Request.of(sql));
    }

    /** Those that the account has any grant on. */
    List<String> columnsOf(TableName table) throws IOException {
        String sql =
                "SELECT name FROM system.columns WHERE database = %s AND table = %s ORDER BY position FORMAT JSONCompactEachRow"
                        .formatted(Sql.literal(table.database()), Sql.literal(table.table()));
        return query(sql).lines().map(row -> new JsonArray(row).getString(0)).toList();
    }

    void insert(String table, String jsonLines) throws IOException {
        link.server.text(Request.of("INSERT INTO " + table + " FORMAT JSONEachRow")
                .body(out -> out.write(jsonLines.getBytes(UTF_8))));
    }

    /** Sends an insert into a guarded table. */
    InsertResult store(Request insert) throws IOException {
        try (Reply reply = link.server.send(insert)) {
            reply.body().readAllBytes();
            JsonNode summary = Json.MAPPER.readTree(reply.header("X-Hapax-Summary")
                    .orElseThrow(() -> new Refusal(409, "The table was released meanwhile; all rows were stored")));
            return new InsertResult(
                            summary.path("received").asLong(),
                            summary.path("written").asLong(),
                            summary.path("duplicates").asLong(),
                            reply.headers().getAll("X-Hapax-Warning"))
                    .withDiffering(summary.path("differing").asLong());
        }
    }

    JsonNode get(String path) throws IOException {
        return call(HttpMethod.GET, path, Map.of());
    }

    JsonNode call(HttpMethod method, String path, Map<String, ?> body) throws IOException {
        record Answer(int status, String text) {}
        String json = body.isEmpty() ? "" : Json.MAPPER.writeValueAsString(body);
        MultiMap login =
                MultiMap.caseInsensitiveMultiMap().addAll(link.server.account().headers());
        Answer answer = Futures.await(
                link.server
                        .open(method, path, login)
                        .compose(request -> request.send(json)
                                .compose(reply ->
                                        reply.body().map(text -> new Answer(reply.statusCode(), text.toString())))),
                PATIENCE);
        try {
            JsonNode value = Json.MAPPER.readTree(answer.text);
            if (answer.status >= 300) {
                throw new Refusal(
                        answer.status,
                        value.path("error").asText(value.path("message").asText(answer.text)));
            }
            return value;
        } catch (JsonProcessingException notJson) {
            throw new IOException(link.server.url() + " did not answer as a gateway does (HTTP " + answer.status
                    + "); --url must name Hapax, not ClickHouse");
        }
    }

    @Override
    public void close() {
        link.close();
    }
}
