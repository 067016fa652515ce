package io.hapax.testing;

import static org.awaitility.Awaitility.await;

import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.io.UncheckedIOException;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import org.awaitility.core.ConditionFactory;

/** What tests ask of a gateway, wherever it runs. Tables are named as {@code database.table}. */
public interface GatewayCalls {
    Duration PATIENCE = Duration.ofSeconds(90);

    URI url();

    TestEngine engine();

    /** A request under the unrestricted account. */
    default Http http() {
        return Http.to(url()).as(engine().user(), engine().password());
    }

    default String query(String sql) {
        return http().query(sql);
    }

    /** The admin call for the table, or with a suffix such as {@code /verify} for something below it. */
    default Http admin(String table) {
        return http().path("/admin/tables/" + table);
    }

    default JsonObject guard(String table, String... key) {
        return guardWith(table, JsonObject.of("key", new JsonArray(List.of(key))));
    }

    /** Returns once the guard is ready. */
    default JsonObject guardWith(String table, JsonObject options) {
        Reply reply = await().pollInSameThread()
                .pollDelay(Duration.ZERO)
                .atMost(PATIENCE)
                .until(() -> admin(table).put(options.encode()), answer -> answer.status() != 202);
        return new JsonObject(reply.orFail().text());
    }

    default JsonObject status(String table) {
        return new JsonObject(admin(table).get().orFail().text());
    }

    /** Who owns the table, or its first shard, and who stands by. */
    default JsonObject lease(String table) {
        return status(table).getJsonArray("leases").getJsonObject(0);
    }

    /** Guards that are left behind keep polling their tables, which slows later tests. */
    default void release(String table) {
        admin(table).delete().orFail();
    }

    default Reply insert(String table, String format, String rows) {
        return http().parameter("query", "INSERT INTO " + table + " FORMAT " + format)
                .post(rows);
    }

    /** Waits for a condition, also through calls that find their server down. */
    static ConditionFactory patiently() {
        return await().pollInSameThread()
                .pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(200))
                .ignoreException(UncheckedIOException.class)
                .atMost(PATIENCE);
    }

    /** The {@code X-Hapax-Summary} of a reply that must be a success. */
    static JsonObject summary(Reply reply) {
        return new JsonObject(reply.orFail().header("X-Hapax-Summary"));
    }
}
