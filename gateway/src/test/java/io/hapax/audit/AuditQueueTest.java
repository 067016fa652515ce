package io.hapax.audit;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.api.AuditTrail;
import io.hapax.api.InsertResult;
import io.hapax.api.RefusedException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.concurrent.ThreadScheduler;
import io.hapax.rows.Batch;
import io.hapax.scan.Scanners;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import java.time.ZoneOffset;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class AuditQueueTest {
    private static final TableSchema SCHEMA = new TableSchema(
            List.of(Column.ordinary("id", "UInt8"), Column.ordinary("text", "String")), List.of("id"), ZoneOffset.UTC);
    private static final BitSet FIRST_ROW = BitSet.valueOf(new long[] {1});
    private static final InsertResult RESULT =
            InsertResult.of(1, 0, BitSet.valueOf(new long[] {1}), new BitSet(), List.of());

    private final CompletableFuture<Void> gate = new CompletableFuture<>();

    private static Batch row(String text) {
        byte[] row = ("1\t" + text + "\n").getBytes(UTF_8);
        return Scanners.open("TSV", SCHEMA, List.of(), Map.of())
                .scan(row, 0, row.length, true)
                .batch();
    }

    /** Its first round waits for the gate, so that the other rows gather. */
    private AuditQueue queue(boolean observing, AuditQueue.Recorder recorder) {
        AuditQueue.Recorder gated = (group, rows) -> {
            gate.join();
            return recorder.record(group, rows);
        };
        return new AuditQueue("t", gated, observing, new ThreadScheduler());
    }

    @Test
    void sendersWaitForRoundsOfBoundedSize() {
        var roundSizes = new ConcurrentLinkedQueue<Integer>();
        AuditQueue queue = queue(false, (group, rows) -> {
            roundSizes.add(rows.size());
            return new long[rows.size()];
        });
        Batch large = row("x".repeat(AuditQueue.MAX_ROUND_BYTES / 10));

        var answers = Stream.generate(() -> queue.record(large, FIRST_ROW, SCHEMA, RESULT))
                .limit(25)
                .toList();

        assertThat(answers).noneMatch(CompletableFuture::isDone);
        gate.complete(null);
        assertThat(answers).map(CompletableFuture::join).containsOnly(RESULT);
        assertThat(roundSizes).contains(9).allMatch(size -> size <= 9);
        assertThat(queue.status()).isEqualTo(new AuditTrail.Status("t", 25, 0, 0, null));
    }

    @Test
    void aMalformedRowFailsOnlyItsSender() {
        Batch bad = row("bad");
        AuditQueue queue = queue(false, (group, rows) -> {
            if (rows.stream().anyMatch(some -> some.batch().equals(bad))) {
                throw new AuditQueue.MalformedRowException(
                        new ClickHouseException(27, 400, "Cannot parse: (at row 3)"));
            }
            return new long[rows.size()];
        });

        var answers = Stream.of(row("a"), row("b"), row("c"), bad, row("d"))
                .map(batch -> queue.record(batch, FIRST_ROW, SCHEMA, RESULT).exceptionally(failure -> {
                    assertThat(failure).isInstanceOf(RefusedException.class).hasMessageNotContaining("row 3");
                    return InsertResult.NONE;
                }))
                .toList();
        gate.complete(null);

        assertThat(answers)
                .map(CompletableFuture::join)
                .containsExactly(RESULT, RESULT, RESULT, InsertResult.NONE, RESULT);
    }

    @Test
    void anObservingGuardWarnsInsteadOfFailing() {
        gate.complete(null);
        AuditQueue queue = queue(true, (group, rows) -> {
            throw new ClickHouseException(241, 500, "Memory limit exceeded at 'secret'");
        });

        InsertResult answer = queue.record(row("a"), FIRST_ROW, SCHEMA, RESULT).join();

        assertThat(answer.warnings())
                .containsExactly("Duplicates could not be recorded in t: ClickHouse answered with the error code 241");
        assertThat(queue.status().skipped()).isEqualTo(1);
    }
}
