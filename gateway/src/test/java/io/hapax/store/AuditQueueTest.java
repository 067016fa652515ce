package io.hapax.store;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.guard.AuditTrail;
import io.hapax.guard.ThreadScheduler;
import io.hapax.rows.Batch;
import io.hapax.scan.Scanners;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import java.time.ZoneOffset;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class AuditQueueTest {
    @Test
    void rowsPastTheMemoryLimitAreSkippedAndCounted() {
        var schema = new TableSchema(
                List.of(Column.ordinary("id", "UInt8"), Column.ordinary("text", "String")),
                List.of("id"),
                ZoneOffset.UTC);
        byte[] row = ("1\t" + "x".repeat(AuditQueue.MAX_BYTES / 10) + "\n").getBytes(UTF_8);
        Batch batch = Scanners.open("TSV", schema, List.of(), Map.of())
                .scan(row, 0, row.length, true)
                .batch();
        var queue =
                new AuditQueue("t", (form, rows) -> new AuditQueue.Recorded(rows.size(), 0, 0), new ThreadScheduler());

        for (int i = 0; i < 25; i++) {
            queue.add(batch, BitSet.valueOf(new long[] {1}), schema);
        }
        queue.start().close();

        assertThat(queue.status())
                .isEqualTo(new AuditTrail.Status("t", 9, 0, 16, "Duplicates came faster than they could be recorded"));
    }
}
