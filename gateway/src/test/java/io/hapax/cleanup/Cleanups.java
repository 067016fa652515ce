package io.hapax.cleanup;

import static io.hapax.testing.GatewayCalls.patiently;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Http;
import io.hapax.testing.Reply;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.util.function.Function;
import java.util.stream.Stream;

/** The calls of a cleanup, given the admin call of a table. */
public final class Cleanups {
    private Cleanups() {}

    /** Runs a deduplication to its end, which must be a success. */
    public static JsonObject deduplicate(Function<String, Http> admin, String table) {
        start(admin, table);
        JsonObject run = awaitEnd(admin, table);
        assertThat(run.getString("state")).as(run.encode()).isEqualTo("done");
        return run;
    }

    public static void start(Function<String, Http> admin, String table) {
        Reply reply = admin.apply(table + "/deduplicate").post("");
        assertThat(reply.status()).as(reply.text()).isIn(200, 202);
    }

    public static JsonObject awaitEnd(Function<String, Http> admin, String table) {
        return patiently()
                .until(
                        () -> new JsonObject(admin.apply(table + "/deduplicate")
                                .get()
                                .orFail()
                                .text()),
                        run -> run.getString("state").matches("done|failed"));
    }

    /** Erases the keys whose only column is {@code id}. */
    public static JsonObject erase(Function<String, Http> admin, String table, Object... ids) {
        var keys =
                new JsonArray(Stream.of(ids).map(id -> JsonObject.of("id", id)).toList());
        return new JsonObject(admin.apply(table + "/erase")
                .post(JsonObject.of("keys", keys).encode())
                .orFail()
                .text());
    }
}
