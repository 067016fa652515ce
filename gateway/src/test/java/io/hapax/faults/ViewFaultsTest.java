package io.hapax.faults;

import static io.hapax.faults.Tables.COLUMNS;
import static io.hapax.faults.Tables.LAYOUT;
import static io.hapax.testing.GatewayCalls.patiently;
import static io.hapax.testing.Usage.range;
import static java.util.stream.Collectors.toMap;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Fault;
import io.hapax.testing.Reply;
import io.hapax.testing.TestEngine;
import io.hapax.testing.Usage;
import io.vertx.core.json.JsonObject;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The table takes some or all of a commit, and a view does not. */
class ViewFaultsTest {
    private static final String STAMPED = COLUMNS + ", at DateTime DEFAULT now()";
    private static final String BY_STAMP = "ENGINE = MergeTree PARTITION BY at ORDER BY amount";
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

        assertThat(usage.send(rig, range(0, 9)).text()).contains("ILLEGAL_DIVISION", usage.view());
        assertThat(usage.stored()).hasSizeBetween(1, 8);
        engine.query("ALTER TABLE " + usage.table() + " REMOVE TTL");

        rig.deliver(usage, List.of(8, 0, 4, 3));
        rig.deliver(usage, List.of(7, 6, 5, 2, 1, 0));
        rig.assertExact(usage, range(0, 9));
    }

    @Test
    void aViewThatThrewIsCompletedOnceItWorksAndItsNeighboursAreLeftAlone() {
        Usage usage = Tables.withFragileView(engine, COLUMNS, LAYOUT);
        List<String> neighbours = List.of(usage.database() + ".earlier", usage.database() + ".volume");
        neighbours.forEach(view -> Tables.addView(usage, view, usage.table(), "count()", false));
        rig.guardForTest(usage);
        Tables.poison(usage, 4);

        Reply refused = usage.send(rig, range(0, 6));

        assertThat(refused.status()).isEqualTo(500);
        assertThat(refused.text()).contains("throwIf", "The table took 6 rows", usage.view());
        assertThat(usage.send(rig, List.of(1)).status()).isEqualTo(500);
        assertThat(usage.store(rig, range(6, 9))).isEqualTo(3);
        assertThat(rig.status(usage.table()).getInteger("unfinishedCommits")).isOne();

        Tables.cure(usage);
        patiently().until(() -> Tables.metricsIn(engine, usage.view()) == 9);
        rig.assertExact(usage, range(0, 9));
        assertThat(neighbours).allMatch(view -> Tables.metricsIn(engine, view) == 9);
    }

    @Test
    void underAPartitionOfNowTheViewIsPutInDoubtAndFilledOnRequest() {
        Usage usage = rig.guardForTest(Tables.withFragileView(engine, STAMPED, BY_STAMP));
        usage.store(rig, range(0, 3));
        Tables.poison(usage, 4);

        Reply refused = usage.send(rig, range(3, 6));
        JsonObject doubt = rig.doubts(usage).get(0);

        assertThat(refused.text()).contains("View " + usage.view() + " lacks 3 rows", doubt.getString("id"));
        assertThat(doubt.getString("reason")).contains("now()");
        assertThat(engine.query("SELECT sum(amount) FROM " + usage.table() + " WHERE " + doubt.getString("where")))
                .isEqualTo("12");
        assertThat(usage.send(rig, range(3, 9)).orFail().header("X-Hapax-Warning"))
                .contains(doubt.getString("id"));

        // Neither repair may do harm while the view still throws.
        assertThat(rig.repair(usage, doubt, "").text()).contains("throwIf");
        assertThat(rig.repair(usage, doubt, REBUILD).text()).contains("throwIf");
        assertThat(Tables.metricsIn(engine, usage.view())).isEqualTo(6);

        Tables.cure(usage);
        engine.query("OPTIMIZE TABLE " + usage.table() + " FINAL");
        rig.repair(usage, doubt, "").orFail();
        rig.assertExact(usage, range(0, 9));
        assertThat(rig.repair(usage, doubt, "").status()).isEqualTo(404);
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
    void pastTheTokenWindowTheViewIsPutInDoubtAndRebuiltOnRequest() {
        Usage usage = rig.guardForTest(
                Tables.withFragileView(engine, COLUMNS, LAYOUT + " SETTINGS non_replicated_deduplication_window = 6"));
        Tables.poison(usage, 0);

        assertThat(usage.send(rig, List.of(0)).text()).contains("still trying");
        usage.store(rig, range(1, 4));
        patiently().until(() -> !rig.doubts(usage).isEmpty());
        usage.store(rig, range(4, 7));
        Tables.cure(usage);

        assertThat(rig.doubts(usage).get(0).getString("reason")).contains("deduplication window");
        rig.assertExactOnceRebuilt(usage, range(0, 7), "lacks_rows");
    }

    @Test
    void aCascadeAddedBehindTheGatewayIsCompletedFromWhereItThrew() {
        Usage usage = rig.guardForTest(withTargetTable(COLUMNS, LAYOUT));
        String last = addFragileCascade(usage);
        rig.verify(usage);
        Tables.poison(usage, 2);

        assertThat(usage.send(rig, range(0, 3)).text()).contains("The table took 3 rows", last);
        Tables.cure(usage);

        rig.deliver(usage, range(0, 6));
        rig.assertExact(usage, range(0, 6));
        assertThat(Tables.metricsIn(engine, last)).isEqualTo(6);
    }

    @Test
    void inACascadeOnlyTheViewThatThrewIsKnownToLackRows() {
        Usage usage = withTargetTable(STAMPED, BY_STAMP);
        String first = usage.database() + ".first";
        String last = addFragileCascade(usage);
        rig.guardForTest(usage);
        Tables.poison(usage, 2);

        assertThat(usage.send(rig, range(0, 3)).status()).isEqualTo(500);
        Tables.cure(usage);
        Map<String, JsonObject> doubts =
                rig.doubts(usage).stream().collect(toMap(doubt -> doubt.getString("view"), doubt -> doubt));

        assertThat(doubts.get(last).getString("kind")).isEqualTo("lacks_rows");
        assertThat(doubts.get(first).getString("kind")).isEqualTo("may_lack_rows");
        assertThat(rig.repair(usage, doubts.get(first), "").status()).isEqualTo(400);
        assertThat(rig.repair(usage, doubts.get(first), REBUILD).text()).contains("by hand");
        assertThat(rig.repair(usage, doubts.get(last), "").text()).contains("by hand");

        engine.query("INSERT INTO " + last + " SELECT * FROM " + usage.view());
        for (JsonObject doubt : doubts.values()) {
            rig.admin(usage.table() + "/doubts/" + doubt.getString("id"))
                    .delete()
                    .orFail();
        }
        rig.assertExact(usage, range(0, 3));
        assertThat(Tables.metricsIn(engine, last)).isEqualTo(3);
    }

    /** Here {@link Usage#view} is a table, which a view named {@code first} fills. */
    private Usage withTargetTable(String columns, String layout) {
        Usage usage = Tables.withoutView(engine, columns, layout);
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
