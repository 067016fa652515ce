package io.hapax.scan;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.types.TableSchema;
import java.nio.ByteBuffer;
import java.util.BitSet;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class NativeTest {
    private static final TableSchema SCHEMA = Insert.schema(List.of("k"), "k LowCardinality(String)", "v UInt64");

    private static Insert select(String columns, int rows) {
        String query =
                "SELECT %s FROM numbers(%d) SETTINGS max_block_size = %d FORMAT Native".formatted(columns, rows, rows);
        return Insert.of("Native", Oracle.ENGINE.post(query).orFail().body());
    }

    private static Insert joined(Insert first, byte[] second) {
        return first.with(ByteBuffer.allocate(first.body().length + second.length)
                .put(first.body())
                .put(second)
                .array());
    }

    @Test
    void typesThatClickHouseCastsAreScannedUnderShapesOfTheirOwn() {
        try (var oracle = new Oracle(SCHEMA)) {
            List<Insert> inserts = List.of(
                    select("toString(number) AS k, number AS v", 5),
                    select("toString(number) AS k, toString(number) AS v", 5),
                    select("toNullable(toString(number)) AS k, 1 AS other", 5),
                    select("number AS v, toLowCardinality(toString(number % 300)) AS k", 400));
            assertThat(inserts.stream()
                            .map(insert -> oracle.scans(insert).batches().get(0).format()))
                    .doesNotHaveDuplicates();
        }
    }

    @Test
    void aKeyThatNeedsACastIsDeclined() {
        assertThat(select("number AS k", 2).scan(SCHEMA).declined()).isEqualTo(FallbackReason.TYPE);
        assertThat(select("NULL::Nullable(String) AS k", 2).scan(SCHEMA).declined())
                .isEqualTo(FallbackReason.KEY_MISSING);
        assertThat(select("number AS v", 2).scan(SCHEMA).declined()).isEqualTo(FallbackReason.KEY_MISSING);
    }

    @Test
    void emptyAndDifferingBlocksGiveWhatClickHouseGives() {
        Insert block = select("toString(number) AS k", 3);
        Insert ended = joined(block, new byte[2]);
        try (var oracle = new Oracle(SCHEMA)) {
            oracle.scans(ended);
            oracle.agreesOrDeclines(joined(ended, block.body()));
            oracle.agreesOrDeclines(joined(block, select("'x' AS k, 1 AS v", 1).body()));
        }
    }

    @Test
    void aDictionaryCannotBlowUpTheKeys() {
        Scanned scanned = select("toLowCardinality(materialize(repeat('x', 1000))) AS k", 1000)
                .scan(SCHEMA);
        assertThat(scanned.declined()).isEqualTo(FallbackReason.LIMIT);
        assertThat(scanned.batches()).isEmpty();
    }

    @Test
    void aBlockOfManyMegabytesIsScannedAsItDoublesAndFiltered() {
        int rows = 200_000;
        Insert insert = select("toString(number) AS k, [repeat('x', 50)] AS other", rows);
        Scanned scanned =
                insert.scan(SCHEMA, IntStream.range(10, 24).map(bit -> 1 << bit).toArray());
        var odd = new BitSet();
        IntStream.range(0, rows / 2).forEach(half -> odd.set(2 * half + 1));
        assertThat(scanned.commit(insert, odd).scan(SCHEMA).keys())
                .hasSize(rows / 2)
                .isEqualTo(odd.stream().mapToObj(scanned.keys()::get).toList());
    }
}
