package io.hapax.scan;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** What every scanner promises. */
class ScannerContractTest {
    private static final List<String> DAMAGE = List.of(
            "\n", "\r", "\t", " ", ",", ";", "\"", "'", "\\", "\\N", "\\x", "\\u", "-", ".", "0", "e", "[", "]", "{",
            "}", "(", ")", ":", "\uFEFF", "null", "k", "");

    static List<Insert> samples() {
        var samples = new ArrayList<>(Samples.TEXT);
        String rows =
                "SELECT * FROM values('d Date, k String, t DateTime, a Array(String), n Nullable(Int16), s String',"
                        + " (1, 'a', 2, ['x', ''], 1, ''), (1, 'b\"c', 2, [], NULL, repeat('y', 130)), (1, 'é\\n', 2, ['z'], -2, 'w'))";
        for (String format : List.of("Native", "RowBinary", "RowBinaryWithNames", "RowBinaryWithNamesAndTypes")) {
            samples.add(Insert.of(
                    format,
                    Oracle.ENGINE.post(rows + " FORMAT " + format).orFail().body()));
        }
        byte[] withDefaults =
                HexFormat.of().parseHex("0100016100000100" + "000178000362226300" + "01" + "010003c3a90a0000feff");
        samples.add(Insert.of("RowBinaryWithDefaults", withDefaults).into("s", "k", "n"));
        return samples;
    }

    @ParameterizedTest
    @MethodSource("samples")
    void theKeysAreTheSameWhereverTheInputIsCut(Insert insert) {
        int length = insert.body().length;
        for (int cut = 0; cut <= length; cut++) {
            Scanned scanned = insert.scan(Samples.SCHEMA, cut);
            assertThat(scanned.declined()).as("cut at %d", cut).isNull();
            assertThat(scanned.keys()).as("cut at %d", cut).isEqualTo(Samples.KEYS);
        }
        assertThat(insert.scan(Samples.SCHEMA, IntStream.range(0, length).toArray())
                        .keys())
                .isEqualTo(Samples.KEYS);
    }

    @ParameterizedTest
    @MethodSource("samples")
    void anyChoiceOfRowsCanFollowAnyOther(Insert insert) {
        Scanned once = insert.scan(Samples.SCHEMA);
        Scanned again = insert.scan(Samples.SCHEMA);
        assertThat(again.batches().get(0).format())
                .isEqualTo(once.batches().get(0).format());
        var twice = new Scanned(List.of(once.batches().get(0), again.batches().get(0)), 0, null, once.remainder());
        for (long choice = 1; choice < 64; choice++) {
            BitSet rows = BitSet.valueOf(new long[] {choice});
            assertThat(twice.commit(insert, rows).scan(Samples.SCHEMA).keys())
                    .isEqualTo(rows.stream().mapToObj(twice.keys()::get).toList());
        }
    }

    @ParameterizedTest
    @MethodSource("samples")
    void anEmptyBodyHasNoRows(Insert insert) {
        Scanned scanned = insert.with(new byte[0]).scan(Samples.SCHEMA);
        assertThat(scanned.declined()).isNull();
        assertThat(scanned.batches()).isEmpty();
    }

    @Test
    void clickHouseStoresWhatWasScanned() {
        try (var oracle = new Oracle(Samples.SCHEMA)) {
            samples().forEach(oracle::scans);
        }
    }

    @Test
    void damagedInputAgreesOrIsDeclined() {
        var random = new Random(3);
        try (var oracle = new Oracle(Samples.SCHEMA)) {
            for (Insert sample : samples()) {
                // Damage that the scanner lets through is what could do harm, so most cases are of that sort.
                for (int tried = 0; tried < 6 * Oracle.EFFORT; ) {
                    Insert damaged = sample.with(damage(sample.body(), random));
                    if (damaged.scan(Samples.SCHEMA).declined() == null || random.nextInt(12) == 0) {
                        boolean basic = damaged.settings().isEmpty() && random.nextInt(3) == 0;
                        oracle.agreesOrDeclines(basic ? damaged.under("date_time_input_format", "basic") : damaged);
                        tried++;
                    }
                }
            }
        }
    }

    private static byte[] damage(byte[] body, Random random) {
        int from = random.nextInt(body.length);
        int to = Math.min(body.length, from + random.nextInt(random.nextBoolean() ? 2 : 12));
        byte[] patch = DAMAGE.get(random.nextInt(DAMAGE.size())).getBytes(UTF_8);
        byte[] damaged = Arrays.copyOf(body, body.length - (to - from) + patch.length);
        System.arraycopy(patch, 0, damaged, from, patch.length);
        System.arraycopy(body, to, damaged, from + patch.length, body.length - to);
        return random.nextInt(3) == 0 ? damage(damaged, random) : damaged;
    }
}
