package io.hapax.tables;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.GatewayCalls;
import io.hapax.testing.Reply;
import io.hapax.testing.TestEngine;
import io.hapax.testing.TestGateway;
import java.util.UUID;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A table whose later rows are meant to change earlier ones gets no guard that would drop them. */
class EligibilityTest {
    private static final String ENFORCE = "{\"key\": [\"id\"]}";

    private final TestGateway gateway = TestGateway.shared();
    private final String database = TestEngine.shared().newDatabase();
    private final String table = database + ".events";

    private void create(String engine) {
        gateway.query(
                "CREATE TABLE %s (id String, amount UInt32, version UInt64, deleted UInt8, sign Int8) ENGINE = %s ORDER BY id"
                        .formatted(table, engine));
    }

    private Reply guard(String options) {
        return gateway.admin(table).put(options);
    }

    @AfterEach
    void release() {
        gateway.admin(table).delete();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            ReplacingMergeTree(version)                 | 'table.merge-engine' = 'versioned'
            ReplacingMergeTree(version, deleted)        | an update or a delete
            CollapsingMergeTree(sign)                   | Leave the table unguarded
            VersionedCollapsingMergeTree(sign, version) | Leave the table unguarded
            SummingMergeTree                            | fill this one through a materialized view
            AggregatingMergeTree                        | fill this one through a materialized view
            CoalescingMergeTree                         | primary-key table
            """, quoteCharacter = '"')
    void aNewGuardIsRefusedWithTheAlternative(String engine, String advice) {
        create(engine);

        Reply reply = guard(ENFORCE);

        assertThat(reply.status()).isBetween(400, 499);
        assertThat(reply.text()).contains(advice);
        assertThat(gateway.admin(table).get().status()).isEqualTo(404);
    }

    @ParameterizedTest
    @ValueSource(strings = {"ReplacingMergeTree", "ReplacingMergeTree()"})
    void withoutAVersionTheTableIsGuarded(String engine) {
        create(engine);

        guard(ENFORCE).orFail();

        assertThat(gateway.status(table).getJsonArray("attention")).isEmpty();
    }

    @Test
    void aVersionedTableMayBeObservedAndNoMore() {
        create("ReplacingMergeTree(version)");
        guard("{\"key\": [\"id\"], \"mode\": \"observe\"}").orFail();

        assertThat(guard("{\"key\": [\"id\"], \"mode\": \"enforce\"}").text()).contains("has a version column");

        gateway.query("INSERT INTO " + table + " (id, amount, version) VALUES ('a', 1, 1)");
        gateway.query("INSERT INTO " + table + " (id, amount, version) VALUES ('a', 2, 2)");
        assertThat(gateway.query("SELECT amount FROM " + table + " FINAL")).isEqualTo("2");
    }

    @Test
    void theGuardOfAnEarlierReleaseKeepsServingAndNeedsAttention() {
        create("ReplacingMergeTree(version)");
        gateway.engine().query("""
                INSERT INTO hapax.guards (database, table, revision, id, options, released) VALUES
                ('%s', 'events', 1, '%s', '{"key":["id"],"buckets":8,"remember":"stored","mode":"enforce"}', false)""".formatted(database, UUID.randomUUID()));
        GatewayCalls.patiently().until(() -> gateway.admin(table).get().status() == 200);

        gateway.query("INSERT INTO " + table + " (id, amount, version) VALUES ('a', 1, 1)");
        guard("{\"key\": [\"id\"], \"remember\": \"forever\"}").orFail();
        gateway.query("INSERT INTO " + table + " (id, amount, version) VALUES ('a', 2, 2)");

        assertThat(gateway.query("SELECT amount FROM " + table + " FINAL")).isEqualTo("1");
        assertThat(gateway.status(table).getJsonArray("attention"))
                .singleElement()
                .asString()
                .contains("has a version column", "'versioned'");
    }
}
