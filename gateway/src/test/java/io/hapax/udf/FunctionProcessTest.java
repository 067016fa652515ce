package io.hapax.udf;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The process's side of the pipes. Its keys are UInt8, and its gateway answers {@code hapax_seen} with the keys. */
class FunctionProcessTest {
    private static final String FIRST_TABLE = "\3a.b\1";
    private static final String SECOND_TABLE = "\4a.bc\1";

    private final List<String> calls = new ArrayList<>();
    private final ByteArrayOutputStream out = new ByteArrayOutputStream();

    @ParameterizedTest
    @ValueSource(ints = {1, 2, 5, 1000})
    void callsOnceForEachBlockAndTableHoweverThePipeCutsTheRows(int bytesPerRead) throws IOException {
        serve(
                "4\n" + FIRST_TABLE + "p" + FIRST_TABLE + "q" + SECOND_TABLE + "r" + FIRST_TABLE + "\n" + "1\n"
                        + SECOND_TABLE + "s",
                bytesPerRead,
                this::echo);

        assertThat(out.toString(ISO_8859_1)).isEqualTo("pqr\ns");
        assertThat(calls).containsExactly("a.b 01 3", "a.bc 01 1", "a.bc 01 1");
    }

    @Test
    void splitsABlockThatIsTooLargeForOneCall() throws IOException {
        int rows = SqlFunction.MAX_ROWS + 7;

        serve(rows + "\n" + (FIRST_TABLE + "k").repeat(rows), 1 << 16, this::echo);

        assertThat(out.size()).isEqualTo(rows);
        assertThat(calls).containsExactly("a.b 01 " + SqlFunction.MAX_ROWS, "a.b 01 7");
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1, 3})
    void passesOnNothingOfAnAnswerWithTooFewOrTooManyResults(int results) {
        assertThatThrownBy(() -> serve(
                        "2\n" + FIRST_TABLE + "p" + FIRST_TABLE + "q",
                        1000,
                        (function, target, values, length) -> new byte[results]))
                .hasMessageContaining("one result for each row");
        assertThat(out.size()).isZero();
    }

    @Test
    void refusesARowPastItsLimit() {
        String twoMebibytes = "\200\200\200\1" + "x".repeat(2 << 20);

        assertThatThrownBy(() -> serve("1\n\3a.b\25" + twoMebibytes, 1 << 16, this::echo))
                .hasMessageContaining("more than 1 MiB");
    }

    private byte[] echo(SqlFunction function, CallTarget target, byte[] values, int length) {
        assertThat(function).isEqualTo(SqlFunction.SEEN);
        calls.add(target.table() + " " + target.keyType() + " " + length);
        return Arrays.copyOf(values, length);
    }

    private void serve(String input, int bytesPerRead, CallBatch.Gateway gateway) throws IOException {
        InputStream pipe = new ByteArrayInputStream(input.getBytes(ISO_8859_1)) {
            @Override
            public synchronized int read(byte[] target, int offset, int length) {
                return super.read(target, offset, Math.min(length, bytesPerRead));
            }
        };
        FunctionProcess.serve(SqlFunction.SEEN, pipe, out, gateway);
    }
}
