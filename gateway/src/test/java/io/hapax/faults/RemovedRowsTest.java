package io.hapax.faults;

import static io.hapax.faults.Tables.COLUMNS;
import static io.hapax.faults.Tables.LAYOUT;
import static io.hapax.testing.Usage.range;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.GatewayCalls;
import io.hapax.testing.Reply;
import io.hapax.testing.TestEngine;
import io.hapax.testing.Usage;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.commons.io.file.PathUtils;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What a replay does once its rows have left the table, and what upkeep costs meanwhile. */
class RemovedRowsTest {
    private static final String ENDS = ", ends DateTime DEFAULT toDateTime(if(part = 0, '2020-01-01', '2100-01-01'))";

    @RegisterExtension
    static final Rig rig = new Rig();

    private final TestEngine engine = rig.engine();

    @BeforeAll
    static void startGateway() {
        rig.start();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "ALTER TABLE %s DROP PARTITION 0",
                "ALTER TABLE %s DELETE WHERE part = 0 SETTINGS mutations_sync = 0",
                "DELETE FROM %s WHERE part = 0"
            })
    void rowsThatAViewStillCountsAreRefusedUntilAReloadIsAskedFor(String removal) {
        Usage usage = rig.guardForTest(Usage.create(engine));
        usage.store(rig, range(0, 6));
        engine.query(removal.formatted(usage.table()));

        Reply refused = usage.send(rig, range(0, 8));

        assertThat(refused.status()).isEqualTo(409);
        assertThat(refused.text()).contains("hapax_reload");
        assertThat(usage.stored()).containsExactly(1, 2, 4, 5, 6, 7);
        assertThat(Tables.metricsIn(engine, usage.view())).isEqualTo(8);
        assertThat(rig.status(usage.table()).getJsonArray("attention").encode()).contains("2 rows were refused");
        assertThat(reload(usage, range(0, 8))).isEqualTo(2);
        rig.assertHoldsOnce(usage, range(0, 8));
    }

    @Test
    void aRemovalIsStillKnownAfterARestartWithoutFiles() throws IOException {
        Usage usage = rig.guardForTest(Usage.create(engine));
        usage.store(rig, range(0, 6));
        engine.query("ALTER TABLE " + usage.table() + " DROP PARTITION 0");

        rig.stop();
        PathUtils.deleteDirectory(rig.filesOf(usage));
        rig.start();

        assertThat(usage.send(rig, range(0, 6)).status()).isEqualTo(409);
        assertThat(Tables.metricsIn(engine, usage.view())).isEqualTo(6);
    }

    @Test
    void aTableThatWasEmptiedWithItsViewsTakesAllRowsAgain() {
        Usage usage = rig.guardForTest(Usage.create(engine));
        usage.store(rig, range(0, 6));

        engine.query("TRUNCATE TABLE " + usage.table());
        assertThat(usage.send(rig, range(0, 3)).status()).isEqualTo(409);
        engine.query("TRUNCATE TABLE " + usage.view());

        assertThat(usage.store(rig, range(0, 3)) + usage.store(rig, range(0, 6)))
                .isEqualTo(6);
        rig.assertExact(usage, range(0, 6));
    }

    @ParameterizedTest
    @ValueSource(strings = {"TTL ends", "TTL ends + 1 DELETE WHERE amount < 100, ends + 5 RECOMPRESS CODEC(ZSTD)"})
    void expiredRowsStayDuplicatesThoughOthersAreRemoved(String ttl) {
        Usage usage = rig.guardForTest(Tables.withFragileView(engine, COLUMNS + ENDS, LAYOUT + " " + ttl));
        usage.store(rig, range(0, 6));
        engine.query("OPTIMIZE TABLE " + usage.table() + " FINAL");
        assertThat(usage.store(rig, range(0, 6))).isZero();
        assertThat(rig.activity(usage, "rebuilds")).isOne();

        engine.query("DELETE FROM " + usage.table() + " WHERE amount = 5");

        assertThat(usage.store(rig, range(0, 5))).isZero();
        assertThat(usage.send(rig, List.of(5)).status()).isEqualTo(409);
        assertThat(usage.stored()).containsExactly(1, 2, 4);
        assertThat(Tables.metricsIn(engine, usage.view())).isEqualTo(6);
    }

    @Test
    void aDropIsNotTakenForExpiryOnceTheTtlIsGone() {
        Usage usage = rig.guardForTest(Tables.withoutView(engine, COLUMNS + ENDS, LAYOUT + " TTL ends"));
        engine.query("SYSTEM STOP TTL MERGES " + usage.table());
        engine.query("SYSTEM STOP MERGES " + usage.table());
        usage.store(rig, range(0, 6));
        engine.query("ALTER TABLE " + usage.table() + " REMOVE TTL");
        engine.query("ALTER TABLE " + usage.table() + " DROP PARTITION 0");

        assertThat(usage.store(rig, range(0, 6))).isEqualTo(2);
    }

    @Test
    void keysWhoseRowsWentWhileTheyWereRememberedForeverAreRestoredAfterwards() {
        Usage usage = rig.guardForTest(rig.guardForever(Tables.withoutView(engine)));
        usage.store(rig, range(0, 6));
        engine.query("ALTER TABLE " + usage.table() + " DROP PARTITION 0");
        assertThat(usage.store(rig, range(0, 6))).isZero();

        rig.guardWith(usage.table(), new JsonObject("{\"key\": [\"id\"], \"remember\": \"stored\"}"));

        assertThat(usage.store(rig, range(0, 6))).isEqualTo(2);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "JSONEachRow {\"id\":\"007\"}",
                "CSV 007",
                "TSV 007",
                "Values ('007')",
                "JSONCompactEachRow [\"007\"]"
            })
    void aKeyIsReadAsItsColumnNowIsThoughItWasAlteredAMomentAgo(String insert) {
        Usage usage = rig.guardForTest(Tables.withoutView(engine, "id String", "ENGINE = MergeTree ORDER BY tuple()"));
        rig.insert(usage.table(), "CSV", "7\n").orFail();
        engine.query("ALTER TABLE " + usage.table() + " MODIFY COLUMN id UInt32");

        String[] formatAndRow = insert.split(" ", 2);
        rig.insert(usage.table(), formatAndRow[0], formatAndRow[1].replace("007", "+7") + "\n");

        assertThat(engine.query("SELECT id FROM " + usage.table())).isEqualTo("7");
    }

    /** The stored key and the one sent are equal once the column is altered. */
    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            String           | '7' | '007' | UInt32
            UInt32           | 7   | 263   | UInt8
            Nullable(String) | ''  | NULL  | String DEFAULT ''
            """)
    void aNativeBlockIsNotCastToAKeyThatWasAlteredAMomentAgo(String type, String stored, String sent, String altered) {
        Usage usage = rig.guardForTest(Tables.withoutView(engine, "id " + type, "ENGINE = MergeTree ORDER BY tuple()"));
        rig.insert(usage.table(), "Values", "(" + stored + ")").orFail();
        byte[] block = engine.http()
                .post("SELECT CAST(%s, '%s') AS id FORMAT Native".formatted(sent, type))
                .body();
        engine.query("ALTER TABLE " + usage.table() + " MODIFY COLUMN id " + altered);

        rig.http()
                .parameter("query", "INSERT INTO " + usage.table() + " FORMAT Native")
                .post(block);

        assertThat(engine.query("SELECT count() FROM " + usage.table())).isEqualTo("1");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "ALTER TABLE %s DELETE WHERE amount = 100",
                "DELETE FROM %s WHERE amount = 100",
                "ALTER TABLE %s UPDATE note = 'x' WHERE amount < 3",
                "ALTER TABLE %s DROP COLUMN note",
                "ALTER TABLE %s MODIFY COLUMN note LowCardinality(String)",
                "OPTIMIZE TABLE %s FINAL"
            })
    void upkeepThatRemovesNoRowCausesNoRescan(String statement) {
        Usage usage = rig.guardForTest(Tables.withoutView(engine, COLUMNS + ", note String", LAYOUT));
        usage.store(rig, range(0, 6));
        rig.verify(usage);

        rig.http().parameter("mutations_sync", 1).query(statement.formatted(usage.table()));

        assertThat(usage.store(rig, range(0, 7))).isOne();
        assertThat(rig.status(usage.table()).getJsonObject("activity").getMap())
                .containsEntry("rebuilds", 1)
                .containsEntry("fences", 1);
    }

    /** A key that was stored a moment ago is looked up in the table, and one that is not found there is stored again. */
    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            a Nullable(String)                                  | a    | (NULL), ('')
            a LowCardinality(Nullable(String)), b UInt8         | a b  | (NULL, 1), ('x', 1)
            a Nullable(Int8), b Nullable(UUID)                  | a b  | (NULL, NULL), (1, NULL)
            a Enum8('x' = 1, 'y''s' = 2), b FixedString(3)       | a b  | (1, 'a'), (2, 'a')
            a DateTime64(3, 'Asia/Tokyo'), b Decimal(20, 4)     | a b  | ('2026-01-01 00:00:00.5', 1.5), (0, -1)
            a IPv6, b Date32                                    | a b  | ('::1', '1960-01-01'), ('1.2.3.4', '2026-01-01')
            """)
    void aKeyOfAnyTypeIsFoundInTheTable(String columns, String key, String values) {
        String table = Tables.withoutView(engine, columns, "ENGINE = MergeTree ORDER BY ()")
                .table();
        rig.guard(table, key.split(" "));

        rig.insert(table, "Values", values).orFail();
        rig.insert(table, "Values", values).orFail();

        assertThat(engine.query("SELECT count() FROM " + table)).isEqualTo("2");
        rig.release(table);
    }

    @Test
    void aMergeThatPurgesDeletedRowsCausesNoSecondRescan() {
        Usage usage = rig.guardForTest(Tables.withoutView(engine));
        usage.store(rig, range(0, 6));
        engine.query("DELETE FROM " + usage.table() + " WHERE amount = 0");
        rig.verify(usage);
        long rescans = rig.activity(usage, "rebuilds");

        engine.query("OPTIMIZE TABLE " + usage.table() + " FINAL");

        assertThat(usage.store(rig, range(0, 6))).isOne();
        assertThat(rig.activity(usage, "rebuilds")).isEqualTo(rescans);
    }

    @Test
    void aMutationThatCannotEndHoldsUpNoInsert() {
        Usage usage = rig.guardForTest(Tables.withoutView(engine, COLUMNS + ", n UInt8", LAYOUT));
        usage.store(rig, range(0, 6));

        rig.query("ALTER TABLE " + usage.table() + " UPDATE n = toUInt8(id) WHERE 1 SETTINGS mutations_sync = 0");

        assertThat(usage.store(rig, range(0, 7))).isOne();
        engine.query("KILL MUTATION WHERE database = '" + usage.database() + "'");
    }

    @Test
    void anUnfinishedDeleteHoldsUpOnlyTheKeysThatItIsAbout() {
        Usage usage = rig.guardForTest(Tables.withoutView(engine));
        usage.store(rig, range(0, 6));
        engine.query("SYSTEM STOP MERGES " + usage.table());
        engine.query("ALTER TABLE " + usage.table() + " DELETE WHERE amount = 0 SETTINGS mutations_sync = 0");

        CompletableFuture<Reply> doomed = rig.sendInBackground(usage, List.of(0));
        assertThat(usage.store(rig, range(1, 8))).isEqualTo(2);
        assertThat(doomed).isNotDone();
        engine.query("SYSTEM START MERGES " + usage.table());

        assertThat(GatewayCalls.summary(doomed.join()).getInteger("written")).isOne();
        assertThat(usage.stored()).isEqualTo(range(0, 8));
    }

    private static int reload(Usage usage, List<Integer> metrics) {
        Reply reply = rig.http()
                .parameter("hapax_reload", 1)
                .parameter("query", "INSERT INTO " + usage.table() + " FORMAT JSONEachRow")
                .post(Usage.rows(metrics));
        return GatewayCalls.summary(reply).getInteger("written");
    }
}
