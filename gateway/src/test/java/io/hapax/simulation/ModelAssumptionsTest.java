package io.hapax.simulation;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.hapax.testing.Capability;
import io.hapax.testing.Http;
import io.hapax.testing.Needs;
import io.hapax.testing.Reply;
import io.hapax.testing.TestEngine;
import java.io.IOException;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Duration;
import java.util.UUID;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Holds the real engine to each rule that the simulation's model takes for granted. Rows are (key, partition). */
class ModelAssumptionsTest {
    private static final int SESSION_NOT_FOUND = 372;
    private static final int SESSION_IS_LOCKED = 373;

    /** Nothing merges unless it is told to. The block numbers are kept only so that these tests can show them. */
    private static final String SETTINGS = " SETTINGS enable_block_number_column = 1, enable_block_offset_column = 1,"
            + " non_replicated_deduplication_window = 4, max_bytes_to_merge_at_max_space_in_pool = 1";

    private TestEngine engine;
    private String database;

    @BeforeEach
    void createTable() {
        use(TestEngine.shared());
    }

    @Test
    void blockNumbersRiseAcrossPartitionsAndSurviveMerges() {
        insert("a", "(1, 1), (2, 2)");
        insert("b", "(3, 1)");
        run("OPTIMIZE TABLE t PARTITION 1 FINAL");
        assertThat(parts()).isEqualTo("1_1_3_1 2_2_2_0");
        assertThat(rows()).isEqualTo("1@1 2@2 3@3");
    }

    @Test
    void aTokenWorksForEachPartitionAndADiscardedBlockUsesANumber() {
        insert("a", "(1, 1)");
        insert("a", "(9, 1), (2, 2)");
        assertThat(rows()).isEqualTo("1@1 2@3");
    }

    @Test
    void theWindowCountsPartsNotInserts() {
        insert("a", "(1, 1)");
        insert("b", "(2, 2), (3, 3), (4, 4), (5, 5)");
        insert("a", "(1, 1)");
        assertThat(rows()).startsWith("1@1 1@6 ");
    }

    @Test
    void aBadRowStopsTheWholeBlock() {
        assertThat(tryInsert("a", "(1, 1), ('no number', 2)").exceptionCode()).isNotZero();
        insert("b", "(3, 1)");
        assertThat(rows()).isEqualTo("3@1");
    }

    @Test
    void droppedAndExpiredPartsStayListedAsEmptyOnes() {
        run("CREATE OR REPLACE TABLE t (k UInt32, p Int32) ENGINE = MergeTree PARTITION BY p ORDER BY k"
                + " TTL toDateTime(k)" + SETTINGS);
        insert("a", "(4000000000, 1), (4000000000, 2), (1000, 3)");
        run("OPTIMIZE TABLE t PARTITION 3 FINAL");
        run("ALTER TABLE t DROP PARTITION 2");
        await().until(() -> listed("name", "active").equals("1_1_1_0"));
        assertThat(listed("max_block_number", "rows = 0").split(" ")).containsOnly("2", "3");
    }

    @Test
    void aDroppedPartitionMayLeaveNoTraceAndTakesItsTokens() {
        skipTheWaitForCleanUp();
        insert("a", "(1, 1), (2, 2)");
        run("ALTER TABLE t DROP PARTITION 2");
        await().until(() -> listed("name", "1").equals("1_1_1_0"));
        insert("a", "(1, 1), (2, 2)");
        assertThat(rows()).isEqualTo("1@1 2@4");
    }

    @Test
    void attachedPartsGetNewNumbers() {
        insert("a", "(1, 1)");
        run("OPTIMIZE TABLE t FINAL");
        insert("b", "(2, 1)");
        run("ALTER TABLE t DETACH PARTITION 1");
        run("ALTER TABLE t ATTACH PARTITION 1");
        assertThat(listed("min_block_number", "active AND rows > 0")).isEqualTo("3 4");
    }

    @Test
    void aReplacedPartitionUsesANumberAndMayKeepItsTokens() {
        insert("a", "(1, 1)");
        run("CREATE TABLE other AS t");
        run("INSERT INTO other VALUES (2, 1)");
        run("ALTER TABLE t REPLACE PARTITION 1 FROM other");
        insert("a", "(1, 1)");
        assertThat(rows()).isEqualTo(engine.isAtLeast(26, 10) ? "1@4 2@3" : "2@3");
    }

    @Test
    void aMutationUsesANumberAndRenamesEveryEarlierPart() {
        insert("a", "(1, 1), (2, 1), (3, 2)");
        String untouched = listed("hash_of_all_files", "partition = '2'");
        run("SYSTEM STOP MERGES t");
        run("ALTER TABLE t DELETE WHERE k = 1 SETTINGS mutations_sync = 0");
        insert("b", "(1, 1)");
        assertThat(pendingMutations()).isEqualTo("1");
        assertThat(rows()).isEqualTo("1@1 1@4 2@1 3@2");
        run("SYSTEM START MERGES t");
        await().until(() -> pendingMutations().equals("0"));
        assertThat(parts()).isEqualTo("1_1_1_0_3 1_4_4_0 2_2_2_0_3");
        assertThat(listed("hash_of_all_files", "active AND partition = '2'")).isEqualTo(untouched);
        assertThat(rows()).isEqualTo("1@4 2@1 3@2");
    }

    @Test
    void aLightweightDeleteHidesRowsUntilAMergeAndLeavesTheirToken() {
        insert("a", "(1, 1), (2, 1)");
        run("DELETE FROM t WHERE k = 1");
        insert("a", "(1, 1), (2, 1)");
        assertThat(listed("name || ':' || toString(rows)", "active")).isEqualTo("1_1_1_0_2:2");
        assertThat(rows()).isEqualTo("-1@1 2@1");
        run("OPTIMIZE TABLE t FINAL");
        assertThat(rows()).isEqualTo("2@1");
    }

    @Test
    void aPatchIsAPartOfItsOwnUntilAMergeTakesItsVersion() {
        insert("a", "(1, 1), (2, 1)");
        run("DELETE FROM t WHERE k = 1 SETTINGS lightweight_delete_mode = 'lightweight_update_force'");
        assertThat(parts()).matches("1_1_1_0 patch-\\w+-1_3_3_0_2");
        assertThat(rows()).isEqualTo("-1@1 2@1");
        run("OPTIMIZE TABLE t PARTITION 1 FINAL");
        assertThat(parts()).startsWith("1_1_1_1_2");
    }

    @Test
    void aReadCanApplyAnUnfinishedDeleteWhichSparesLaterRows() {
        insert("a", "(1, 1), (2, 1)");
        run("SYSTEM STOP MERGES t");
        run("ALTER TABLE t DELETE WHERE k < 3 AND k != 2 SETTINGS mutations_sync = 0");
        insert("b", "(0, 1)");

        assertThat(run("SELECT groupArraySorted(9)(k) FROM t")).isEqualTo("[0,1,2]");
        assertThat(run("SELECT groupArraySorted(9)(k) FROM t SETTINGS apply_mutations_on_fly = 1"))
                .isEqualTo("[0,2]");
    }

    @Test
    void aMergeLeavesItsSourcesListedAndEachRowInAPartThatCoversItsBlock() {
        insert("a", "(1, 1)");
        insert("b", "(2, 1)");
        run("OPTIMIZE TABLE t FINAL");

        assertThat(listed("name", "NOT active AND remove_time > 0")).isEqualTo("1_1_1_0 1_2_2_0");
        assertThat(run("SELECT DISTINCT _part FROM t")).isEqualTo("1_1_2_1");
    }

    @Test
    void aPartTellsWhetherALightweightDeleteHidesAnyOfItsRows() {
        insert("a", "(1, 1), (2, 2)");
        run("DELETE FROM t WHERE k = 1");

        assertThat(listed("toString(has_lightweight_delete)", "active")).isEqualTo("1 0");
    }

    @Test
    void partsKeepTheirExpiriesAfterTheTtlIsRemoved() {
        run("CREATE OR REPLACE TABLE t (k Int32, p UInt32) ENGINE = MergeTree ORDER BY k TTL toDateTime(p)");
        insert("a", "(1, 4000000000)");
        run("ALTER TABLE t REMOVE TTL");

        assertThat(listed("toUInt32(delete_ttl_info_max)", "active")).isEqualTo("4000000000");
    }

    @Test
    void aHeaderWithAnotherTypeStopsTheWholeBlock() {
        assertThat(http().post("INSERT INTO t FORMAT CSVWithNamesAndTypes\nk,p\nInt64,Int32\n1,1\n")
                        .exceptionCode())
                .isNotZero();
        assertThat(http().post(
                                "INSERT INTO t FORMAT JSON {\"meta\":[{\"name\":\"k\",\"type\":\"String\"}],\"data\":[{\"k\":1}]}")
                        .exceptionCode())
                .isNotZero();
        assertThat(rows()).isEmpty();
    }

    @Test
    void partsListTheirExpiriesAlsoOnceATtlHasReplacedThem() {
        run("CREATE OR REPLACE TABLE t (k Int32, p UInt32) ENGINE = MergeTree ORDER BY k TTL toDateTime(p)" + SETTINGS);
        insert("a", "(1, 1000), (2, 4000000000)");
        run("OPTIMIZE TABLE t FINAL");
        String expiries = "format('{}:{}..{}', rows, toUInt32(delete_ttl_info_min), toUInt32(delete_ttl_info_max))";
        assertThat(listed(expiries, "NOT active AND level = 0")).isEqualTo("2:1000..4000000000");
        assertThat(listed(expiries, "active")).isEqualTo("1:4000000000..4000000000");
        assertThat(rows()).isEqualTo("2@1");
    }

    @Test
    void theTableKeepsRowsThatAViewRefusesAndTheServerRemembers() {
        addView("failing", "NOT throwIf(k = 2)");
        assertThat(tryInsert("a", "(1, 1), (2, 2)").text()).contains("while pushing to view " + database + ".failing");
        // Before 26.6 the table's last part may still be uncommitted when the view throws.
        assertThat(rows()).isIn("1@1 2@2", "1@1");
        assertThat(run("SELECT count() FROM failing")).isEqualTo("0");
        assertThat(run("SELECT last_error_message FROM system.errors WHERE code = 395 AND NOT remote"))
                .contains("pushing to view " + database + ".failing");
    }

    @Test
    void aResendGivesEachViewTheWholeBlockOnceWhateverTheTableDiscards() {
        addView("sound", "1");
        addView("failing", "NOT throwIf(k = 2)");
        tryInsert("a", "(1, 1), (2, 2)");
        run("ALTER TABLE t DROP PARTITION 2");
        run("ALTER TABLE failing MODIFY QUERY SELECT k FROM " + database + ".t");
        insert("a", "(1, 1), (2, 2)");
        insert("a", "(1, 1), (2, 2)");
        assertThat(rows()).isEqualTo("1@1 2@4");
        assertThat(run("SELECT (SELECT sum(k) FROM sound), (SELECT sum(k) FROM failing)"))
                .isEqualTo("3\t3");
    }

    @Test
    @Needs(Capability.HTTP_HANDLER)
    void aSessionIsLockedWhileItsInsertUploadsAndGoneOnceClosed() throws IOException {
        String session = openSession();
        try (var upload = new Socket(engine.url().getHost(), engine.url().getPort())) {
            String head = ("POST /?database=%s&session_id=%s&session_check=1&async_insert=0"
                            + "&query=INSERT+INTO+t+FORMAT+TSV HTTP/1.1\r\nHost: engine\r\nX-ClickHouse-User: %s\r\n"
                            + "X-ClickHouse-Key: %s\r\nTransfer-Encoding: chunked\r\n\r\n4\r\n1\t1\n\r\n")
                    .formatted(database, session, engine.user(), engine.password());
            upload.getOutputStream().write(head.getBytes(StandardCharsets.UTF_8));
            await().until(() -> in(session).post("SELECT 1").exceptionCode() == SESSION_IS_LOCKED);
            assertThat(close(session)).isEqualTo(SESSION_IS_LOCKED);
        }
        await().until(() -> close(session) == SESSION_NOT_FOUND);
        assertThat(in(session).post("INSERT INTO t VALUES (2, 1)").exceptionCode())
                .isEqualTo(SESSION_NOT_FOUND);
        assertThat(rows())
                .as("neither the upload that broke off nor the late insert")
                .isEmpty();
    }

    @Test
    @Needs(Capability.HTTP_HANDLER)
    void anIdleSessionExpires() {
        String session = UUID.randomUUID().toString();
        http().parameter("session_id", session).parameter("session_timeout", 1).query("SELECT 1");
        // Each probe that finds the session renews it, so they must be far apart.
        await().atMost(Duration.ofMinutes(1))
                .pollInterval(Duration.ofSeconds(3))
                .until(() -> in(session)
                                .parameter("session_timeout", 1)
                                .post("SELECT 1")
                                .exceptionCode()
                        == SESSION_NOT_FOUND);
    }

    @Test
    @Needs(Capability.EMBEDDED)
    void aRestartEndsSessionsForgetsErrorsAndGivesBlockNumbersOutAgain(@TempDir Path directory) {
        try (TestEngine own = TestEngine.own(directory)) {
            use(own);
            skipTheWaitForCleanUp();
            String session = openSession();
            insert("a", "(1, 1)");
            String hash = listed("hash_of_all_files", "active");
            run("TRUNCATE TABLE t");
            await().until(() -> listed("name", "1").isEmpty());
            http().post("SELECT throwIf(1)");
            own.restart();
            assertThat(close(session)).isEqualTo(SESSION_NOT_FOUND);
            assertThat(run("SELECT count() FROM system.errors WHERE code = 395"))
                    .isEqualTo("0");
            insert("b", "(2, 1)");
            assertThat(parts()).isEqualTo("1_1_1_0");
            assertThat(listed("hash_of_all_files", "active")).isNotEqualTo(hash);
        }
    }

    private void use(TestEngine chosen) {
        engine = chosen;
        database = engine.newDatabase();
        run("CREATE TABLE t (k Int32, p Int32) ENGINE = MergeTree PARTITION BY p ORDER BY k" + SETTINGS);
    }

    /** An empty part stands in for dropped ones for as long as replaced parts are kept. */
    private void skipTheWaitForCleanUp() {
        run("ALTER TABLE t MODIFY SETTING old_parts_lifetime = 0");
    }

    private void addView(String name, String condition) {
        run("CREATE MATERIALIZED VIEW %s ENGINE = MergeTree ORDER BY k %s AS SELECT k FROM t WHERE %s"
                .formatted(name, SETTINGS, condition));
    }

    private void insert(String token, String values) {
        tryInsert(token, values).orFail();
    }

    private Reply tryInsert(String token, String values) {
        return http().parameter("insert_deduplication_token", token)
                .parameter("deduplicate_blocks_in_dependent_materialized_views", 1)
                .post("INSERT INTO t VALUES " + values);
    }

    /** Each row as key@block, with a minus if it is hidden. */
    private String rows() {
        return http().parameter("apply_deleted_mask", 0)
                .query("SELECT if(_row_exists, '', '-') || toString(k) || '@' || toString(_block_number) FROM t"
                        + " ORDER BY k, _block_number")
                .replace('\n', ' ');
    }

    private String parts() {
        return listed("name", "active AND rows > 0");
    }

    private String listed(String column, String condition) {
        return run("SELECT %s FROM system.parts WHERE database = '%s' AND table = 't' AND %s ORDER BY name"
                        .formatted(column, database, condition))
                .replace('\n', ' ');
    }

    private String pendingMutations() {
        return run("SELECT count() FROM system.mutations WHERE database = '" + database + "' AND NOT is_done");
    }

    private String openSession() {
        String session = UUID.randomUUID().toString();
        http().parameter("session_id", session).query("SELECT 1");
        return session;
    }

    private int close(String session) {
        return in(session).parameter("close_session", 1).post("SELECT 1").exceptionCode();
    }

    private Http in(String session) {
        return http().parameter("session_id", session).parameter("session_check", 1);
    }

    private String run(String sql) {
        return http().query(sql);
    }

    private Http http() {
        return engine.http().parameter("database", database).parameter("async_insert", 0);
    }
}
