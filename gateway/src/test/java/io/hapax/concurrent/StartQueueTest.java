package io.hapax.concurrent;

import static io.hapax.concurrent.StartQueue.ALL_PERMITS;
import static io.hapax.concurrent.StartQueue.IDLE_PERMITS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.hapax.concurrent.StartQueue.Permit;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(60)
class StartQueueTest {
    private final Scheduler scheduler = new ThreadScheduler();
    private final StartQueue queue = new StartQueue(scheduler);

    private final class Table {
        final CompletableFuture<Optional<Permit>> entered = new CompletableFuture<>();
        final AtomicInteger asked = new AtomicInteger();
        volatile boolean urgent;
        volatile boolean cancelled;

        Table(boolean urgent) {
            this.urgent = urgent;
            scheduler.spawn(() -> entered.complete(queue.enter(() -> this.urgent, () -> {
                asked.incrementAndGet();
                return cancelled;
            })));
        }

        /** Returns once the queue has passed this table over. */
        Table waiting() {
            int before = asked.get();
            await().until(() -> asked.get() > before + 2 || entered.isDone());
            assertThat(entered).isNotDone();
            return this;
        }
    }

    private List<Permit> take(int count, boolean urgent) {
        return new ArrayList<>(
                Stream.generate(() -> new Table(urgent).entered.join().orElseThrow())
                        .limit(count)
                        .toList());
    }

    @Test
    void idleTablesStartAFewAtATimeAndInOrder() {
        List<Permit> starting = take(IDLE_PERMITS, false);
        Table first = new Table(false).waiting();
        Table second = new Table(false).waiting();

        starting.get(0).close();

        Permit permit = first.entered.join().orElseThrow();
        second.waiting();
        permit.close();
        assertThat(second.entered.join()).isPresent();
    }

    @Test
    void aTableGoesAheadOnceARequestWaitsForIt() {
        take(IDLE_PERMITS, false);
        Table idle = new Table(false).waiting();
        Table wanted = new Table(false).waiting();

        wanted.urgent = true;

        assertThat(wanted.entered.join()).isPresent();
        idle.waiting().cancelled = true;
        assertThat(idle.entered.join()).isEmpty();
    }

    @Test
    void urgentTablesAreLimitedToo() {
        List<Permit> starting = take(ALL_PERMITS, true);
        Table late = new Table(true).waiting();

        starting.get(0).close();

        assertThat(late.entered.join()).isPresent();
    }
}
