package io.hapax.faults;

import static io.hapax.faults.Tables.COLUMNS;
import static io.hapax.faults.Tables.LAYOUT;
import static io.hapax.testing.GatewayCalls.patiently;
import static io.hapax.testing.Usage.range;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Fault;
import io.hapax.testing.Reply;
import io.hapax.testing.TestEngine;
import io.hapax.testing.Usage;
import io.vertx.core.json.JsonObject;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The table takes some or all of a commit, and a view does not. */
class ViewFaultsTest {
    private static final String STAMPED = COLUMNS + ", at DateTime DEFAULT now()";
    private static final String BY_STAMP = "ENGINE = MergeTree PARTITION BY at ORDER BY amount";
    /** So many requests' rows are tried again, and further ones are put in doubt at once. */
    private static final int RETRIED_REQUESTS = 64;

    private static final String REBUILD = "{\"how\": \"rebuild\"}";

    /** ClickHouse writes an insert partition by partition, and this throws in the one numbered 2. */
    private static final String FAILS_HALFWAY = LAYOUT + " TTL toDateTime('2100-01-01') + intDiv(1, 2 - part)";

    @RegisterExtension
    static final Rig rig = new Rig();

    private final TestEngine engine = rig.engine();

    @BeforeAll
    static void startGateway() {
        rig.start();
    }

    @Test
    void aShuffledRetryCompletesAnInsertThatLandedInPart() {
        Usage usage = rig.guardForTest(Tables.withoutView(engine, COLUMNS, FAILS_HALFWAY));

        assertThat(usage.send(rig, range(0, 9)).text()).contains("ILLEGAL_DIVISION");
        int landed = usage.stored().size();
        engine.query("ALTER TABLE " + usage.table() + " REMOVE TTL");

        assertThat(landed).isBetween(1, 8);
        assertThat(usage.store(rig, List.of(8, 0, 4, 3)) + usage.store(rig, List.of(7, 6, 5, 2, 1, 0)))
                .isEqualTo(9 - landed);
        rig.assertHoldsOnce(usage, range(0, 9));
    }

    @Test
    void theViewOfAnInsertThatLandedInPartIsCompletedToo() {
        Usage usage = rig.guardForTest(Tables.withFragileView(engine, COLUMNS, FAILS_HALFWAY));

        assertThat(usage.send(rig, range(0, 9)).text()).contains("ILLEGAL_DIVISION");
        assertThat(usage.stored()).hasSizeBetween(1, 8);
        usage.assertViewEqualsTable();
        engine.query("ALTER TABLE " + usage.table() + " REMOVE TTL");

        rig.deliver(usage, List.of(8, 0, 4, 3));
        rig.deliver(usage, List.of(7, 6, 5, 2, 1, 0));
        rig.assertExact(usage, range(0, 9));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aViewThatThrewHoldsUpOnlyItsOwnKeysAndIsFilledOnceItWorks(boolean partitionedByNow) {
        Usage usage = rig.guardForTest(
                partitionedByNow
                        ? Tables.withFragileView(engine, STAMPED, BY_STAMP)
                        : Tables.withFragileView(engine, COLUMNS, LAYOUT));
        Tables.poison(usage, 4);

        // Before 26.6 the view may throw before the table has committed the part with that row.
        Reply refused = patiently()
                .until(() -> usage.send(rig, range(0, 6)), any -> usage.stored().contains(4));
        assertThat(refused.status()).isEqualTo(500);
        assertThat(refused.text()).contains("throwIf", "The table took", usage.view());
        assertThat(usage.send(rig, List.of(4)).status()).isEqualTo(500);
        assertThat(usage.store(rig, range(6, 9))).isEqualTo(3);
        assertThat(rig.status(usage.table()).getInteger("unfinishedCommits")).isOne();
        engine.query("OPTIMIZE TABLE " + usage.table() + " FINAL");
        Tables.cure(usage);

        patiently().until(() -> Tables.metricsIn(engine, usage.view()) == 9);
        rig.assertExact(usage, range(0, 9));
    }

    /** ClickHouse feeds the views side by side, and stops them all when one throws. */
    @Test
    void theNeighboursOfAViewThatThrewArePutInDoubtOverTheCommitsRows() {
        Usage usage = Tables.withFragileView(engine, COLUMNS, LAYOUT);
        String neighbour = usage.database() + ".volume";
        Tables.addView(usage, neighbour, usage.table(), "count()", false);
        rig.guardForTest(usage).store(rig, range(0, 3));
        Tables.poison(usage, 4);

        assertThat(usage.send(rig, range(3, 6)).status()).isEqualTo(500);
        Tables.cure(usage);
        rig.deliver(usage, range(0, 9));
        JsonObject doubt = rig.doubts(usage).get(0);

        assertThat(doubt.getMap()).containsEntry("view", neighbour).containsEntry("kind", "may_lack_rows");
        assertThat(engine.query("SELECT sum(amount) FROM " + usage.table() + " WHERE " + doubt.getString("where")))
                .isEqualTo("12");
        assertThat(rig.repair(usage, doubt, "").status()).isEqualTo(400);
        rig.repair(usage, doubt, REBUILD).orFail();
        rig.assertExact(usage, range(0, 9));
        assertThat(Tables.metricsIn(engine, neighbour)).isEqualTo(9);
    }

    @Test
    @Tag("long")
    void aViewThatThrowsForEveryoneIsPutInDoubtAndFilledOnRequest() {
        Usage usage = rig.guardForTest(Tables.withFragileView(engine, COLUMNS, LAYOUT));
        List<Integer> metrics = range(0, RETRIED_REQUESTS + 2);
        metrics.forEach(metric -> Tables.poison(usage, metric));

        List<Reply> refused =
                metrics.stream().map(metric -> usage.send(rig, List.of(metric))).toList();
        JsonObject doubt = rig.doubts(usage).get(0);

        assertThat(refused.get(RETRIED_REQUESTS + 1).text())
                .contains("View " + usage.view() + " lacks 2 rows", doubt.getString("id"));
        assertThat(usage.send(rig, List.of(RETRIED_REQUESTS)).orFail().header("X-Hapax-Warning"))
                .contains(doubt.getString("id"));
        assertThat(rig.repair(usage, doubt, "").text()).contains("throwIf");
        assertThat(rig.repair(usage, doubt, REBUILD).text()).contains("still waiting for a view");
        Tables.cure(usage);
        engine.query("OPTIMIZE TABLE " + usage.table() + " FINAL");
        rig.repair(usage, doubt, "").orFail();
        rig.assertExact(usage, metrics);
        assertThat(rig.repair(usage, doubt, "").status()).isEqualTo(404);
    }

    @Test
    void withoutWindowsAnErrorAfterAllRowsLandedPutsTheViewInDoubt() {
        Usage usage = rig.guardForTest(Usage.create(engine));
        rig.link()
                .once(
                        usage::isCommit,
                        Fault.replaceReply(
                                500, Map.of("X-ClickHouse-Exception-Code", "241"), "Code: 241. Out of memory"));

        rig.deliver(usage, range(0, 6));

        assertThat(rig.doubts(usage).get(0).getString("reason")).contains("no deduplication window");
        rig.assertExactOnceRebuilt(usage, range(0, 6), "may_lack_rows");
    }

    @Test
    void onlyAnOldReleaseCanLetAPartitionedViewKeepRowsThatTheTableRefused() {
        Usage usage = Tables.withoutView(engine);
        engine.query("CREATE MATERIALIZED VIEW %s ENGINE = SummingMergeTree PARTITION BY part ORDER BY part AS %s"
                .formatted(usage.view(), Tables.totals(usage, usage.table(), "count()", false)));
        rig.guardForTest(usage);
        rig.link()
                .once(
                        usage::isCommit,
                        Fault.answerWithoutForwarding(
                                500, Map.of("X-ClickHouse-Exception-Code", "243"), "Code: 243. No space left"));

        rig.deliver(usage, range(0, 6));

        assertThat(rig.doubts(usage)).hasSize(engine.isAtLeast(26, 6) ? 0 : 1);
    }

    @Test
    void aLostReplyUnderAPartitionOfNowIsNotSentAgain() {
        Usage usage = rig.guardForTest(Tables.withFragileView(engine, STAMPED, BY_STAMP));
        rig.link().once(usage::isCommit, Fault.dropReply());
        var second = rig.link().once(usage::isCommit, Fault.none());

        rig.deliver(usage, range(0, 6));

        assertThat(second.isSprung()).isFalse();
        rig.assertHoldsOnce(usage, range(0, 6));
        usage.assertViewEqualsTable();
    }

    @Test
    void inACascadeAddedBehindTheGatewayOnlyTheViewThatThrewIsKnownToLackRows() {
        Usage usage = rig.guardForTest(withTargetTable());
        String last = addFragileCascade(usage);
        rig.verify(usage);
        Tables.poison(usage, 2);
        assertThat(usage.send(rig, range(0, 3)).status()).isEqualTo(500);
        Tables.cure(usage);

        List<JsonObject> doubts = rig.doubts(usage);
        assertThat(doubts)
                .extracting(doubt -> doubt.getString("view") + " " + doubt.getString("kind"))
                .containsExactly(last + " lacks_rows", usage.database() + ".first may_lack_rows");
        assertThat(rig.repair(usage, doubts.get(0), "").text()).contains("by hand");
        assertThat(rig.repair(usage, doubts.get(1), REBUILD).text()).contains("by hand");
        engine.query("TRUNCATE TABLE " + usage.view());
        engine.query("INSERT INTO " + usage.view() + " " + Tables.totals(usage, usage.table(), "count()", false));
        doubts.forEach(doubt -> rig.admin(usage.table() + "/doubts/" + doubt.getString("id"))
                .delete()
                .orFail());
        rig.assertExact(usage, range(0, 3));
        assertThat(Tables.metricsIn(engine, last)).isEqualTo(3);
    }

    /** Here {@link Usage#view} is a table, which a view named {@code first} fills. */
    private Usage withTargetTable() {
        Usage usage = Tables.withoutView(engine);
        Tables.addPoisonTable(usage);
        engine.query("CREATE TABLE " + usage.view()
                + " (part UInt8, metrics UInt64, amount UInt64) ENGINE = SummingMergeTree ORDER BY part");
        engine.query("CREATE MATERIALIZED VIEW %s.first TO %s AS %s"
                .formatted(usage.database(), usage.view(), Tables.totals(usage, usage.table(), "count()", false)));
        return usage;
    }

    private static String addFragileCascade(Usage usage) {
        String last = usage.database() + ".last";
        Tables.addView(usage, last, usage.view(), "sum(source.metrics)", true);
        return last;
    }
}
