package io.hapax.ingest;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class InputBufferTest {
    private final BufferBudget budget = new BufferBudget(0, Duration.ofMinutes(1));

    private static byte[] noise(int size, long seed) {
        var bytes = new byte[size];
        new Random(seed).nextBytes(bytes);
        return bytes;
    }

    /** Consumes as the pipeline does, leaving a tail behind each time. */
    private byte[] drain(byte[] content, long seed) throws IOException {
        var random = new Random(seed);
        var seen = new ByteArrayOutputStream();
        try (var buffer = new InputBuffer(budget, new ByteArrayInputStream(content))) {
            do {
                buffer.fillBatch();
                int tail = buffer.ended() ? 0 : random.nextInt(buffer.to() - buffer.from());
                seen.write(buffer.bytes(), buffer.from(), buffer.to() - buffer.from() - tail);
                buffer.moveTo(buffer.to() - tail);
                buffer.detach(CompletableFuture.completedFuture(true));
            } while (!buffer.ended());
        }
        return seen.toByteArray();
    }

    @Test
    void moreStreamsThanTheBudgetHoldsAllArriveWhole() throws Exception {
        byte[] content = noise(9 << 20, 1);
        ExecutorService threads = Executors.newCachedThreadPool();
        List<Callable<Boolean>> streams = IntStream.range(0, 8)
                .<Callable<Boolean>>mapToObj(seed -> () -> Arrays.equals(drain(content, seed), content))
                .toList();
        for (var whole : threads.invokeAll(streams)) {
            assertThat(whole.get()).isTrue();
        }
        threads.shutdown();
        assertThat(budget.lentBytes()).isZero();
    }

    @Test
    void aFullBudgetRefusesALargeRequestAndServesASmallOne() throws IOException {
        var full = new BufferBudget(0, Duration.ZERO);
        assertThat(full.borrow(BufferBudget.LARGEST_BYTES)).isNotEmpty();
        try (var small = new InputBuffer(full, new ByteArrayInputStream(noise(60_000, 2)));
                var large = new InputBuffer(full, new ByteArrayInputStream(noise(100_000, 3)))) {
            small.fillBatch();
            assertThat(small.rest()).hasBinaryContent(noise(60_000, 2));
            assertThatThrownBy(large::fillBatch)
                    .hasMessageStartingWith("Code: 202")
                    .hasMessageContaining("queued bytes");
        }
    }
}
