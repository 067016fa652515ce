package io.hapax.upsert;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.GatewayCalls;
import io.hapax.testing.Reply;
import io.hapax.testing.TestEngine;
import io.hapax.testing.TestGateway;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;

/** A primary-key table, as a test's client sees it. An idle one costs the gateway no query, so tests leave theirs behind. In its statements {@code @} stands for its name. */
record Table(GatewayCalls gateway, String database, String table) {
    private static final AtomicInteger NUMBERS = new AtomicInteger();
    private static String sharedDatabase;

    /** @param rest what follows the table's name in CREATE TABLE */
    static Table create(String rest) {
        return unborn().created(rest);
    }

    static synchronized Table unborn() {
        if (sharedDatabase == null) {
            sharedDatabase = TestEngine.shared().newDatabase();
        }
        return unborn(TestGateway.shared(), sharedDatabase);
    }

    static Table unborn(GatewayCalls gateway, String database) {
        return new Table(gateway, database, "t" + NUMBERS.incrementAndGet());
    }

    Table created(String rest) {
        query("CREATE TABLE @ " + rest);
        return this;
    }

    Table through(GatewayCalls other) {
        return new Table(other, database, table);
    }

    String name() {
        return database + "." + table;
    }

    String sql(String statement) {
        return statement
                .replace("@$storage", "hapax.`" + database + "." + table + "$storage`")
                .replaceAll("@(\\$\\w+)?", database + ".`" + table + "$1`");
    }

    String query(String statement) {
        return gateway.query(sql(statement));
    }

    String directly(String statement) {
        return gateway.engine().query(sql(statement));
    }

    Reply send(String statement) {
        return gateway.http().post(sql(statement));
    }

    void assertRefuses(String statement, String... reasons) {
        Reply reply = send(statement);
        assertThat(reply.status())
                .as("%s: %s", statement, reply)
                .isGreaterThanOrEqualTo(400)
                .isNotEqualTo(503);
        assertThat(reply.text()).as(statement).contains(reasons);
    }

    /** Straight from ClickHouse, written as after VALUES. */
    String rows() {
        return directly("SELECT * FROM @ ORDER BY ALL FORMAT Values");
    }

    /** Each change as its offset, its type and those columns. */
    List<String> changes(String columns) {
        return directly("SELECT _log_offset, _change_type, " + columns
                        + " FROM @$changelog ORDER BY _bucket, _log_offset")
                .replace('\t', ' ')
                .lines()
                .toList();
    }

    /** The body may have single quotes for double ones. */
    Reply lookUp(String body) {
        return gateway.admin(name() + "/lookup").post(body.replace('\'', '"'));
    }

    JsonArray found(String body) {
        return new JsonObject(lookUp(body).orFail().text()).getJsonArray("rows");
    }

    Reply follow(String parameters) {
        return gateway.admin(name() + "/changelog?" + parameters).get();
    }

    long keysKnown() {
        return gateway.status(name()).getLong("keys");
    }
}
