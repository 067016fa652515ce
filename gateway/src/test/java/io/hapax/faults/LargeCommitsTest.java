package io.hapax.faults;

import static io.hapax.testing.GatewayCalls.patiently;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Fault;
import io.hapax.testing.FaultyLink.Trap;
import io.hapax.testing.GatewayCalls;
import io.hapax.testing.Reply;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A large commit goes out as a Native block, and stores what a direct insert into a twin table does. */
class LargeCommitsTest {
    private static final int ROWS = 3500;

    @RegisterExtension
    static final Rig rig = new Rig();

    private String guarded;
    private String twin;
    private Map<String, String> settings = Map.of();

    @BeforeAll
    static void start() {
        rig.start();
    }

    @BeforeEach
    void createTables() {
        String database = rig.engine().newDatabase();
        guarded = database + ".guarded";
        twin = database + ".twin";
        for (String table : List.of(guarded, twin)) {
            rig.engine()
                    .query("CREATE TABLE " + table + " (id UInt32, at DateTime('UTC'), price Float64, note String,"
                            + " tags Map(LowCardinality(String), UInt8)) ENGINE = MergeTree ORDER BY at");
        }
        rig.guard(guarded, "id");
    }

    private static String row(int id) {
        return "{\"id\":%d,\"at\":\"2026-07-01 12:00:00\",\"price\":%d.118,\"tags\":{\"t%d\":1}}\n"
                .formatted(id, id % 9, id % 3);
    }

    /** Sends the rows to both tables, and tells whether the gateway sent them on as Native. */
    private boolean isEncoded(int first, IntFunction<String> row) {
        return isEncoded(IntStream.range(first, first + ROWS), row);
    }

    private boolean isEncoded(IntStream ids, IntFunction<String> row) {
        var rows = new StringBuilder();
        var withRepeats = new StringBuilder();
        ids.forEach(id -> {
            rows.append(row.apply(id));
            withRepeats.append(row.apply(id).repeat(id % 7 == 0 ? 2 : 1));
        });
        Trap block = rig.link()
                .once(
                        message -> message.line().contains("`guarded` (`id`")
                                && message.line().contains("FORMAT Native"),
                        Fault.none());
        rig.http()
                .parameters(settings)
                .parameter("query", "INSERT INTO " + guarded + " FORMAT JSONEachRow")
                .post(withRepeats.append(rows).toString())
                .orFail();
        rig.engine()
                .http()
                .parameters(settings)
                .parameter("query", "INSERT INTO " + twin + " FORMAT JSONEachRow")
                .parameter("async_insert", 0)
                .post(rows.toString())
                .orFail();
        String all = "SELECT *, toUInt32(at) FROM %s ORDER BY id";
        assertThat(rig.engine().query(all.formatted(guarded)))
                .isEqualTo(rig.engine().query(all.formatted(twin)));
        boolean encoded = block.isSprung();
        rig.link().heal();
        return encoded;
    }

    private void alterBoth(String change) {
        List.of(guarded, twin).forEach(table -> rig.engine().query("ALTER TABLE " + table + " " + change));
    }

    @Test
    void oneUncertainValueLeavesTheWholeCommitToClickHouse() {
        assertThat(isEncoded(0, LargeCommitsTest::row)).isTrue();
        assertThat(isEncoded(ROWS, id -> id == 2 * ROWS - 1 ? row(id).replace(".118", "e-999") : row(id)))
                .isFalse();
    }

    @Test
    void theSlicesOfACommitMakeOneBlockUnlessOneOfThemDiffers() {
        int rows = 4 * ROWS + 1;
        assertThat(isEncoded(IntStream.range(0, rows), id -> row(id).replace("{\"t", "{\"t" + id / 1000)))
                .isTrue();
        assertThat(rig.engine().query("SELECT uniqExact(mapKeys(tags)[1]) FROM " + guarded))
                .isEqualTo("43");

        IntFunction<String> lastIsOdd = id -> id == 2 * rows - 1 ? row(id).replace(".118", "e-999") : row(id);
        assertThat(isEncoded(IntStream.range(rows, 2 * rows), lastIsOdd)).isFalse();

        alterBoth("MODIFY COLUMN note String DEFAULT 'none'");
        rig.admin(guarded + "/verify").post("").orFail();
        // The first slice has a note in every row, and the others in none.
        IntFunction<String> firstHaveNotes =
                id -> id < 2 * rows + ROWS + 1 ? row(id).replace("{\"id", "{\"note\":\"given\",\"id") : row(id);
        assertThat(isEncoded(IntStream.range(2 * rows, 3 * rows), firstHaveNotes))
                .isFalse();
    }

    @Test
    void slicesThatSpanSeveralSendersStoreEachRowOnce() {
        int senders = 6;
        // Neighbours share a tenth of their keys, so their claims have gaps and differ in size.
        int step = ROWS * 9 / 10;
        IntFunction<String> rowsFrom = first -> IntStream.range(first, first + ROWS)
                .mapToObj(LargeCommitsTest::row)
                .collect(joining());
        List<String> bodies = IntStream.range(0, senders)
                .mapToObj(sender -> rowsFrom.apply(sender * step))
                .toList();
        rig.engine()
                .http()
                .parameter("query", "INSERT INTO " + twin + " FORMAT JSONEachRow")
                .parameter("async_insert", 0)
                .post(String.join("", bodies))
                .orFail();
        String expected = rig.engine().query("SELECT * FROM " + twin + " ORDER BY id LIMIT 1 BY id");
        rig.engine().query("SYSTEM STOP MERGES " + guarded);

        // Fewer parts than senders show that some shared a commit.
        patiently().until(() -> {
            rig.http().query("TRUNCATE TABLE " + guarded);
            List<CompletableFuture<Reply>> replies = bodies.stream()
                    .map(body -> CompletableFuture.supplyAsync(
                            () -> rig.insert(guarded, "JSONEachRow", body), task -> new Thread(task).start()))
                    .toList();
            replies.forEach(reply -> reply.join().orFail());
            assertThat(rig.engine().query("SELECT * FROM " + guarded + " ORDER BY id"))
                    .isEqualTo(expected);
            return Integer.parseInt(rig.engine().query("SELECT uniqExact(_part) FROM " + guarded)) < senders;
        });
    }

    @Test
    void aColumnThatWasJustAlteredIsReadAsItNowIs() {
        assertThat(isEncoded(0, LargeCommitsTest::row)).isTrue();
        alterBoth("MODIFY COLUMN note String DEFAULT 'none'");
        isEncoded(ROWS, LargeCommitsTest::row);
        alterBoth("MODIFY COLUMN price Float32");
        isEncoded(2 * ROWS, LargeCommitsTest::row);
        alterBoth("ADD COLUMN until DateTime('UTC')");
        IntFunction<String> withUntil = id -> row(id).replace("{\"id", "{\"until\":\"2026-08-01 00:00:00\",\"id");
        rig.admin(guarded + "/verify").post("").orFail();
        assertThat(isEncoded(3 * ROWS, withUntil)).isTrue();
        alterBoth("MODIFY COLUMN until DateTime('Asia/Tokyo')");
        isEncoded(4 * ROWS, withUntil);
    }

    @Test
    void aFieldIsLeftOutOnlyWhileNoColumnHasItsName() {
        IntFunction<String> withMore = id -> row(id).replace("{\"id", "{\"more\":7,\"id");
        assertThat(isEncoded(0, withMore)).isTrue();
        alterBoth("ADD COLUMN more UInt8");
        isEncoded(ROWS, withMore);
    }

    @Test
    void aConstantDefaultIsTheOneThatTheColumnHasNow() {
        IntFunction<String> someHaveNotes =
                id -> row(id).replace("{\"id", id % 2 == 0 ? "{\"note\":\"given\",\"id" : "{\"id");
        alterBoth(
                "MODIFY COLUMN note String DEFAULT 'old', MODIFY COLUMN price Float64 DEFAULT if(id IN (1, 2), -0.5, id / 3)");
        rig.admin(guarded + "/verify").post("").orFail();
        assertThat(isEncoded(0, someHaveNotes)).isTrue();
        alterBoth("MODIFY COLUMN note String DEFAULT 'new'");
        isEncoded(ROWS, someHaveNotes);
    }

    @Test
    void anUnquotedNumberIsTheTimeThatThisReleaseTakesItFor() {
        alterBoth("ADD COLUMN until DateTime64(3, 'UTC')");
        rig.admin(guarded + "/verify").post("").orFail();
        String setting = "input_format_read_datetime_number_as_raw_value";
        boolean readsSeconds = !rig.engine()
                .query("SELECT name FROM system.settings WHERE name = '" + setting + "'")
                .isEmpty();
        IntFunction<String> withTicks = id -> row(id).replace("{\"id", "{\"until\":1774832520123,\"id");

        assertThat(isEncoded(0, withTicks)).isEqualTo(!readsSeconds);
        settings = readsSeconds ? Map.of(setting, "1") : Map.of();
        assertThat(isEncoded(ROWS, withTicks)).isTrue();
    }

    @Test
    void aBlockWhoseReplyIsLostIsStoredOnce() {
        Trap lost = rig.link().once(message -> message.line().contains("`guarded` (`id`"), Fault.dropReply());
        String rows = IntStream.range(0, ROWS).mapToObj(LargeCommitsTest::row).collect(joining());

        patiently().until(() -> rig.insert(guarded, "JSONEachRow", rows).status() == 200);

        assertThat(lost.awaitSprung().line()).contains("FORMAT Native");
        assertThat(rig.engine().query("SELECT count(), uniqExact(id) FROM " + guarded))
                .isEqualTo(ROWS + "\t" + ROWS);
    }

    @Test
    void aViewThatFailsOnABlockGetsItsRowsOnceItIsMended() {
        String view = guarded + "_view";
        rig.engine()
                .query("CREATE TABLE %s_ids (id UInt32, CONSTRAINT small CHECK id < 7) ENGINE = MergeTree ORDER BY id"
                        .formatted(guarded));
        rig.http().query("CREATE MATERIALIZED VIEW %s TO %s_ids AS SELECT id FROM %2$s".formatted(view, guarded));
        String rows = IntStream.range(0, ROWS).mapToObj(LargeCommitsTest::row).collect(joining());
        Trap block = rig.link().once(message -> message.line().contains("`guarded` (`id`"), Fault.none());

        Reply failed = rig.insert(guarded, "JSONEachRow", rows);
        rig.http().query("ALTER TABLE " + guarded + "_ids DROP CONSTRAINT small");
        patiently().until(() -> rig.insert(guarded, "JSONEachRow", rows).status() == 200);

        assertThat(block.awaitSprung().line()).contains("FORMAT Native");
        assertThat(failed.text()).contains("small");
        assertThat(rig.engine().query("SELECT count(), (SELECT count() FROM %s_ids) FROM %1$s".formatted(guarded)))
                .isEqualTo(ROWS + "\t" + ROWS);
    }

    @Test
    void aBodyOfSeveralBuffersBecomesOnePartAsADirectInsertDoes() {
        rig.engine().query("SYSTEM STOP MERGES " + guarded);
        String note = "x".repeat(3000);
        String rows = IntStream.range(0, ROWS)
                .mapToObj(id -> "{\"id\":" + id + ",\"note\":\"" + note + "\"}\n")
                .collect(joining());
        // A sender that takes over a second is committed in several pieces, and a busy machine can be one.
        patiently().until(() -> {
            rig.engine().query("TRUNCATE TABLE " + guarded);
            rig.http()
                    .parameter("query", "INSERT INTO " + guarded + " FORMAT JSONEachRow")
                    .post(rows)
                    .orFail();
            return rig.engine()
                    .query("SELECT count(), uniqExact(_part) FROM " + guarded)
                    .equals(ROWS + "\t1");
        });
    }

    @Test
    void aRowPastTheLimitIsRefusedThoughItFitsTheBuffer() {
        Reply reply = rig.insert(guarded, "JSONEachRow", "{\"id\":1,\"note\":\"" + "x".repeat(18 << 20) + "\"}\n");
        assertThat(reply.text()).contains("a row is larger than the limit of 16 MiB");
        assertThat(rig.engine().query("SELECT count() FROM " + guarded)).isEqualTo("0");
    }

    @Test
    void aLargeParquetFileComesBackFromClickHouseAsNativeBlocks() {
        isEncoded(0, LargeCommitsTest::row);
        byte[] file = rig.engine()
                .http()
                .post("SELECT * REPLACE (toUInt32(id + %d) AS id) FROM %s FORMAT Parquet".formatted(ROWS / 2, twin))
                .orFail()
                .body();
        Trap reading =
                rig.link().once(message -> message.text().endsWith("_hapax_staging FORMAT Native"), Fault.none());

        Reply reply = rig.http()
                .parameter("query", "INSERT INTO " + guarded + " FORMAT Parquet")
                .post(file);

        assertThat(reading.isSprung()).isTrue();
        assertThat(GatewayCalls.summary(reply).getInteger("duplicates")).isEqualTo(ROWS / 2);
        assertThat(rig.engine().query("SELECT * EXCEPT id FROM %s WHERE id >= %d ORDER BY id".formatted(guarded, ROWS)))
                .isEqualTo(rig.engine()
                        .query("SELECT * EXCEPT id FROM %s WHERE id >= %d ORDER BY id".formatted(twin, ROWS / 2)));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            * REPLACE (toUInt32(id + 9) AS id)                             | false
            * REPLACE (toUInt32(id + 9) AS id, toFloat32(price) AS price) | true
            """)
    void aClientsNativeBlockCostsAQueryOnlyIfItMustBeCast(String columns, boolean described) {
        isEncoded(IntStream.range(0, 9), LargeCommitsTest::row);
        byte[] block = rig.engine()
                .http()
                .post("SELECT %s FROM %s FORMAT Native".formatted(columns, twin))
                .body();
        Trap describe = rig.link().once(message -> message.text().contains("DESCRIBE TABLE"), Fault.none());

        rig.http()
                .parameter("query", "INSERT INTO " + guarded + " FORMAT Native")
                .post(block)
                .orFail();

        assertThat(describe.isSprung()).isEqualTo(described);
        assertThat(rig.engine().query("SELECT count() FROM " + guarded)).isEqualTo("18");
    }

    /** Some types are not spelled in a block as the table declares them. A change comes after the gateway's last look. */
    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            Array(Nullable(DateTime('Asia/Tokyo')))      | [1800000000, NULL] |
            LowCardinality(Nullable(String))             | NULL               |
            Enum8('a' = 1, 'b' = 2)                      | 'b'                |
            Tuple(a UInt8, b String)                     | (1, 'x')           |
            SimpleAggregateFunction(max, Decimal(18, 2)) | 1.25               |
            UInt32                                       | 7                  | MODIFY COLUMN more String
            Nullable(UInt32)                             | NULL               | MODIFY COLUMN more UInt32 DEFAULT 5
            DateTime('UTC')                              | 1800000000         | MODIFY COLUMN more DateTime('Asia/Tokyo')
            UInt32                                       | 7                  | DROP COLUMN more
            """)
    void aClientsNativeBlockIsStoredAsADirectInsertStoresIt(String type, String value, String change) {
        alterBoth("ADD COLUMN more " + type);
        rig.admin(guarded + "/verify").post("").orFail();
        byte[] block = rig.engine()
                .http()
                .post("SELECT toUInt32(1) AS id, CAST(%s AS %s) AS more FORMAT Native".formatted(value, type))
                .orFail()
                .body();
        if (change != null) {
            alterBoth(change);
        }

        for (String table : List.of(guarded, twin)) {
            rig.http()
                    .parameter("query", "INSERT INTO " + table + " FORMAT Native")
                    .parameter("async_insert", 0)
                    .post(block)
                    .orFail();
        }

        assertThat(rig.engine().query("SELECT * FROM " + guarded))
                .startsWith("1\t")
                .isEqualTo(rig.engine().query("SELECT * FROM " + twin));
    }

    @Test
    void preciseFloatsAreStoredExactlyOnEveryRelease() {
        rig.http()
                .parameter("precise_float_parsing", 1)
                .parameter("query", "INSERT INTO " + guarded + " FORMAT JSONEachRow")
                .post(row(1))
                .orFail();
        assertThat(rig.engine().query("SELECT price FROM " + guarded)).isEqualTo("1.118");
    }
}
