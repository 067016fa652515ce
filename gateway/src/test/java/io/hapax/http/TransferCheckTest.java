package io.hapax.http;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Account;
import io.hapax.testing.Http;
import io.hapax.testing.Reply;
import io.hapax.testing.TestGateway;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Statements that bring in whole parts or tables run only if they show no duplicate. */
class TransferCheckTest {
    private static final TestGateway GATEWAY = TestGateway.shared();
    private static final String DEFINITION = "ENGINE = MergeTree PARTITION BY toYYYYMM(day) ORDER BY k";
    private String database;
    private Http client;

    @BeforeEach
    void guard() {
        database = GATEWAY.engine().newDatabase();
        client = GATEWAY.http().parameter("database", database);
        client.query("CREATE TABLE t (k String, day Date) " + DEFINITION);
        client.query("CREATE TABLE s AS t");
        GATEWAY.guard(database + ".t", "k");
        client.query("INSERT INTO t VALUES ('a', '2026-01-01'), ('b', '2026-02-01')");
        client.query("INSERT INTO s VALUES ('a', '2026-01-02'), ('b', '2026-03-01'), ('c', '2026-04-01'),"
                + " ('d', '2026-05-01'), ('d', '2026-05-02'), ('e', '2026-02-02')");
    }

    @AfterEach
    void release() {
        GATEWAY.release(database + ".t");
    }

    private String keys() {
        return client.query("SELECT arrayStringConcat(arraySort(groupArray(k))) FROM t");
    }

    private void assertRefused(String sql, String reason) {
        String before = keys();
        Reply reply = client.post(sql);
        assertThat(reply.exceptionCode()).as(reply.text()).isEqualTo(392);
        assertThat(reply.text()).contains(reason);
        assertThat(keys()).isEqualTo(before);
    }

    @Test
    void aStatementThatWouldShowADuplicateIsRefusedWithAnExample() {
        assertRefused("ALTER TABLE t ATTACH PARTITION 202601 FROM s", "('a')");
        assertRefused("ALTER TABLE t REPLACE PARTITION ID '202603' FROM s", "('b')");
        assertRefused("ALTER TABLE t REPLACE PARTITION '202605' FROM s", "twice, such as ('d')");
        assertRefused("ALTER TABLE s MOVE PARTITION tuple(toYYYYMM(toDate('2026-03-09'))) TO TABLE t", "('b')");
        assertRefused("ALTER TABLE t ATTACH PARTITION 202604 FROM s, ATTACH PARTITION 202604 FROM s", "('c')");
        assertRefused("ALTER TABLE t ATTACH PARTITION ALL FROM s", "('d')");
        assertRefused("EXCHANGE TABLES s AND t", "('d')");
        assertRefused("RENAME TABLE s TO via, t TO s, via TO t", "('d')");
        assertRefused("CREATE OR REPLACE TABLE t " + DEFINITION + " AS SELECT * FROM s", "('d')");
        assertRefused("CREATE OR REPLACE TABLE t ORDER BY n AS SELECT 1 AS n", "lack a column");
        assertRefused("EXCHANGE TABLES s AND t PARALLEL WITH DROP TABLE IF EXISTS none", "cannot check");
        assertThat(client.query("SHOW TABLES").lines()).containsExactly("s", "t");
    }

    @Test
    void anOverwriteOfPartitionsMayMoveAKeyBetweenThem() {
        client.query("ALTER TABLE t REPLACE PARTITION ID '202601' FROM s, REPLACE PARTITION ID '202602' FROM s,"
                + " REPLACE PARTITION ID '202603' FROM s");
        client.query("ALTER TABLE s MOVE PARTITION 202604 TO TABLE t");
        client.query("INSERT INTO t VALUES ('c', '2026-09-01'), ('e', '2026-09-01'), ('f', '2026-09-01')");
        assertThat(keys()).isEqualTo("abcef");
    }

    @Test
    void aFullRefreshWithoutDuplicatesGoesThrough() {
        client.query("CREATE OR REPLACE TABLE t " + DEFINITION + " AS SELECT * FROM s LIMIT 1 BY k;");
        assertThat(keys()).isEqualTo("abcde");
        client.query("CREATE TABLE t__dbt_backup " + DEFINITION + " AS SELECT * FROM s WHERE k < 'c'");
        client.query("EXCHANGE TABLES t__dbt_backup AND t");
        client.query("DROP TABLE t__dbt_backup");
        client.query("INSERT INTO t VALUES ('a', '2026-09-01'), ('c', '2026-09-01')");
        assertThat(keys()).isEqualTo("abc");

        client.query("DROP TABLE t");
        assertThat(client.post("CREATE TABLE IF NOT EXISTS t " + DEFINITION + " AS SELECT * FROM s")
                        .text())
                .contains("('d')");
        assertThat(client.post("RENAME TABLE s TO t").text()).contains("('d')");
        client.query("CREATE TABLE t " + DEFINITION + " AS SELECT * FROM s WHERE k = 'e'");
        assertThat(keys()).isEqualTo("e");
        assertThat(client.query("SHOW TABLES").lines()).containsExactly("s", "t");
    }

    @Test
    void detachedRowsComeBackUnlessTheirKeyHasBeenStoredAgain() {
        client.query("ALTER TABLE t DETACH PARTITION 202601");
        client.query("INSERT INTO t VALUES ('a', '2026-09-01')");
        assertRefused("ALTER TABLE t ATTACH PARTITION 202601", "('a')");
        client.query("ALTER TABLE t DROP PARTITION 202609");
        client.query("ALTER TABLE t ATTACH PARTITION 202601");
        assertThat(keys()).isEqualTo("ab");

        GATEWAY.engine().query("ALTER TABLE " + database + ".t DETACH PARTITION 202602");
        assertRefused("ALTER TABLE t ATTACH PARTITION 202602", "did not detach them");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            tuple()                | tuple()
            day                    | '2026-01-02'
            (toLowCardinality(k), day) | ('a', '2026-01-02')
            toDateTime(day, 'Asia/Tokyo') | '2026-01-02 00:00:00'
            """)
    void aPartitionIsFoundByItsValue(String partitionBy, String value) {
        String definition = " (k String, day Date) ENGINE = MergeTree PARTITION BY " + partitionBy + " ORDER BY k";
        client.query("CREATE OR REPLACE TABLE t" + definition);
        client.query("CREATE OR REPLACE TABLE s" + definition + " AS SELECT 'a' AS k, '2026-01-02' AS day");
        client.query("ALTER TABLE t ATTACH PARTITION " + value + " FROM s");
        assertRefused("ALTER TABLE t ATTACH PARTITION " + value + " FROM s", "('a')");
        client.query("ALTER TABLE t REPLACE PARTITION " + value + " FROM s");
    }

    @Test
    void anInsertThatRacesWithAnAttachMakesNoDuplicate() {
        for (int round = 0; round < 12; round++) {
            String row = " VALUES ('race" + round + "', '2030-01-01')";
            client.query("TRUNCATE TABLE s");
            client.query("INSERT INTO s" + row);
            var attach = CompletableFuture.runAsync(() -> client.post("ALTER TABLE t ATTACH PARTITION 203001 FROM s"));
            LockSupport.parkNanos(round * 4_000_000L);
            client.query("INSERT INTO t" + row);
            attach.join();
        }
        assertThat(client.query("SELECT count(), uniqExact(k) FROM t")).isEqualTo("14\t14");
    }

    @Test
    void anAccountWithoutTheGrantsLearnsNothingOfTheKeys() {
        Reply reply = client.as(Account.NOBODY).post("ALTER TABLE t ATTACH PARTITION 202601 FROM s");
        assertThat(reply.exceptionCode()).isEqualTo(497);
    }
}
