package io.hapax.faults;

import static io.hapax.faults.Tables.COLUMNS;
import static io.hapax.faults.Tables.LAYOUT;
import static io.hapax.testing.Usage.range;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Fault;
import io.hapax.testing.FaultyLink.Trap;
import io.hapax.testing.GatewayCalls;
import io.hapax.testing.Http;
import io.hapax.testing.Reply;
import io.hapax.testing.Usage;
import java.util.List;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Each of the {@link Changes} finds the metrics 0 to 8 in the table, and the reload that follows at once must leave it so. */
class TableChangesTest {
    private static final List<Integer> METRICS = range(0, 9);

    /** Lightweight updates need the two columns. */
    private static final String DEFINITION =
            "(" + COLUMNS + ") " + LAYOUT + " SETTINGS enable_block_number_column = 1, enable_block_offset_column = 1";

    @RegisterExtension
    static final Rig rig = new Rig();

    private static Usage usage;

    @BeforeAll
    static void guardATable() {
        rig.start();
        usage = new Usage(rig.engine(), rig.engine().newDatabase());
        run(rig.engine().http(), "CREATE TABLE $t $definition");
        rig.guard(usage);
        usage.store(rig, METRICS);
    }

    /** The next snapshot finds just as many new rows as the gateway stored. */
    @ParameterizedTest
    @ValueSource(strings = {"DROP PARTITION 1", "DETACH PARTITION 1", "DROP PART '1_2_2_0'"})
    void directRowsDoNotPassForOwnOnesThatWereRemoved(String removal) {
        Usage fresh = Tables.withoutView(rig.engine());
        rig.guard(fresh);
        Fault swap = Fault.beforeForwarding(() -> fresh.storeDirectly(List.of(0, 3)))
                .then(Fault.beforeReplying(() -> rig.engine().query("ALTER TABLE " + fresh.table() + " " + removal)));
        rig.link().once(fresh::isCommit, swap);
        fresh.store(rig, List.of(1, 4));
        rig.status(fresh.table());

        assertThat(fresh.store(rig, List.of(0, 1, 3, 4))).isEqualTo(2);
        assertThat(fresh.stored()).containsExactly(0, 1, 3, 4);
    }

    @Test
    void keysThatWereJustStoredAreDuplicatesWithoutALookup() {
        Usage fresh = rig.guardForTest(Tables.withoutView(rig.engine()));
        Trap lookup = rig.link().always(request -> request.contains("IN _hapax_keys"), Fault.none());

        fresh.store(rig, range(0, 6));
        for (int first = 3; first < 60; first += 3) {
            assertThat(fresh.store(rig, range(first, first + 6))).isEqualTo(3);
        }

        assertThat(lookup.isSprung()).isFalse();
    }

    /** The request comes before the next sync, and its snapshot finds no gap and no row too few. */
    @ParameterizedTest
    @ValueSource(ints = {0, 4})
    void aQuickRetrySeesThatTheNewestPartWasDropped(int retriesBefore) {
        Usage fresh = rig.guardForTest(Tables.withoutView(rig.engine()));
        for (int retry = 0; retry < retriesBefore; retry++) {
            fresh.store(rig, List.of(302 + 3 * retry, 305 + 3 * retry));
        }
        Fault swap = Fault.beforeForwarding(() -> fresh.storeDirectly(List.of(0, 3)))
                .then(Fault.beforeReplying(
                        () -> rig.engine().query("ALTER TABLE " + fresh.table() + " DROP PARTITION 1")));
        rig.link().once(fresh::isCommit, swap);
        fresh.store(rig, List.of(1, 4));

        assertThat(fresh.store(rig, List.of(1, 4))).isEqualTo(2);
    }

    @Nested
    class ThroughTheGateway extends Changes {
        @Override
        Http way() {
            return rig.http();
        }
    }

    @Nested
    class Directly extends Changes {
        @Override
        Http way() {
            return rig.engine().http();
        }
    }

    abstract static class Changes {
        abstract Http way();

        @ParameterizedTest(name = "{1}")
        @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
                9 | TRUNCATE TABLE $t
                9 | DROP TABLE $t; CREATE TABLE $t $definition
                3 | ALTER TABLE $t DROP PARTITION 1
                2 | ALTER TABLE $t DELETE WHERE amount IN (2, 4) SETTINGS mutations_sync = 0
                2 | DELETE FROM $t WHERE amount IN (3, 8)
                2 | DELETE FROM $t WHERE amount IN (1, 6) SETTINGS lightweight_delete_mode = 'lightweight_update_force'
                9 | RENAME TABLE $t TO $other; CREATE TABLE $t $definition
                0 | RENAME TABLE $t TO $other; RENAME TABLE $other TO $t
                0 | DETACH TABLE $t SYNC; ATTACH TABLE $t
                0 | OPTIMIZE TABLE $t FINAL
                5 | $copy WHERE amount < 4; EXCHANGE TABLES $t AND $other
                2 | $copy WHERE amount = 4; ALTER TABLE $t REPLACE PARTITION 1 FROM $other
                3 | CREATE TABLE $other AS $t; ALTER TABLE $t MOVE PARTITION 2 TO TABLE $other
                """)
        void removedRowsComeBackAndNothingDoubles(int removed, String statements) {
            run(way(), statements);

            assertReloadWrites(removed);
            run(rig.engine().http(), "DROP TABLE IF EXISTS $other");
        }

        @Test
        void detachedRowsComeBackAndAttachedOnesAreKnown() {
            run(way(), "ALTER TABLE $t DETACH PARTITION 0");
            assertReloadWrites(3);

            run(way(), "ALTER TABLE $t DROP PARTITION 0");
            assertThat(rig.verify(usage).getInteger("keys")).isEqualTo(6);
            run(way(), "ALTER TABLE $t ATTACH PARTITION 0");
            assertReloadWrites(0);
        }

        @ParameterizedTest
        @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
                ALTER TABLE $t UPDATE id = 'm-100' WHERE id = 'm-1' SETTINGS mutations_sync = 1
                UPDATE $t SET id = 'm-100' WHERE id = 'm-1'
                """)
        void anUpdatedKeyIsForgottenAndItsNewValueIsKnown(String statement) {
            run(way(), statement);
            rig.status(usage.table());

            assertThat(usage.store(rig, List.of(100, 0))).isZero();
            assertThat(usage.store(rig, METRICS)).isOne();
            run(way(), "DELETE FROM $t WHERE id = 'm-100'");
            assertReloadWrites(0);
        }

        @Test
        void addedAndAlteredColumnsAreReadAsTheyNowAre() {
            run(way(), "ALTER TABLE $t ADD COLUMN note String FIRST");
            assertThat(writtenBy("CSV", "m-50,m-1,1,1\nm-1,m-50,2,50\n")).isOne();
            assertThat(usage.stored()).endsWith(8, 50);

            run(way(), "DELETE FROM $t WHERE id = 'm-50'; ALTER TABLE $t DROP COLUMN note");
            assertThat(writtenBy("CSV", "m-1,1,1\n")).isZero();

            run(way(), "ALTER TABLE $t MODIFY COLUMN id Nullable(String)");
            assertReloadWrites(0);
            run(way(), "ALTER TABLE $t MODIFY COLUMN id String DEFAULT ''");
            run(way(), "ALTER TABLE $t MODIFY COLUMN id REMOVE DEFAULT");
            assertReloadWrites(0);
        }

        @Test
        void aViewAddedLaterGetsEachRowOnceThoughAReplyIsLost() {
            run(
                    way(),
                    "TRUNCATE TABLE $t; CREATE MATERIALIZED VIEW $view ENGINE = SummingMergeTree ORDER BY part AS "
                            + Tables.totals(usage, usage.table(), "count()", false));
            rig.link().once(usage::isCommit, Fault.dropReply());

            assertReloadWrites(9);
            rig.assertExact(usage, METRICS);
            run(way(), "DROP TABLE $view");
        }

        @ParameterizedTest(name = "{1}")
        @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
                'id' does not exist | ALTER TABLE $t RENAME COLUMN id TO name \
                    | ALTER TABLE $t RENAME COLUMN name TO id
                has a TTL | ALTER TABLE $t MODIFY COLUMN id String TTL toDate('2100-01-01') + part \
                    | ALTER TABLE $t MODIFY COLUMN id REMOVE TTL
                folds rows | CREATE TABLE $other AS $t ENGINE = SummingMergeTree; EXCHANGE TABLES $t AND $other \
                    | EXCHANGE TABLES $t AND $other; DROP TABLE $other
                """)
        void aChangeThatMakesTheGuardMeaninglessStopsInsertsUntilItIsMended(String why, String change, String mend) {
            run(way(), change);
            Reply refused = usage.send(rig, METRICS);
            String state = rig.status(usage.table()).getString("state");
            run(way(), mend);

            assertThat(refused.status()).isEqualTo(503);
            assertThat(refused.text()).contains(usage.table(), why);
            assertThat(state).isEqualTo("stopped");
            assertReloadWrites(0);
        }
    }

    private static void assertReloadWrites(int rows) {
        assertThat(usage.store(rig, METRICS)).isEqualTo(rows);
        assertThat(usage.stored()).isEqualTo(METRICS);
    }

    private static int writtenBy(String format, String rows) {
        return GatewayCalls.summary(rig.insert(usage.table(), format, rows)).getInteger("written");
    }

    private static void run(Http way, String statements) {
        String expanded = statements
                .replace("$copy", "CREATE TABLE $other $definition; INSERT INTO $other SELECT * FROM $t")
                .replace("$definition", DEFINITION)
                .replace("$other", usage.database() + ".other")
                .replace("$view", usage.view())
                .replace("$t", usage.table());
        List.of(expanded.split("; ")).forEach(way::query);
    }
}
