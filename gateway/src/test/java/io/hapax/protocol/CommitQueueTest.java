package io.hapax.protocol;

import static io.hapax.testing.GatewayCalls.patiently;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.api.GuardFutures;
import io.hapax.concurrent.Scheduler;
import io.hapax.concurrent.ThreadScheduler;
import java.time.Duration;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

/** A linger ends only when a test runs its timer. */
class CommitQueueTest {
    private final Scheduler threads = new ThreadScheduler();
    private final Queue<Runnable> timers = new ConcurrentLinkedQueue<>();
    private final AtomicInteger waiters = new AtomicInteger();
    private final List<List<String>> commits = new CopyOnWriteArrayList<>();
    private final CompletableFuture<Void> firstMayEnd = new CompletableFuture<>();

    private final Scheduler clock = new Scheduler() {
        @Override
        public void spawn(Runnable task) {
            timers.add(task);
        }

        @Override
        public void await(CompletableFuture<?> event, Duration limit) {
            waiters.incrementAndGet();
            threads.await(event, limit);
        }

        @Override
        public long nanos() {
            return 0;
        }

        @Override
        public long random() {
            return 0;
        }
    };

    private final CommitQueue queue =
            new CommitQueue(FakeSessions.context(new FakeSessions(), null, clock), new WriterEpoch(1, 1), 4);

    private CompletableFuture<Boolean> send(String item, long bytes) {
        return GuardFutures.spawn(
                threads,
                () -> queue.write(item, "rows", bytes, (group, session) -> {
                    commits.add(group);
                    if (item.equals("first")) {
                        firstMayEnd.join();
                    }
                }));
    }

    /** Returns once the first commit has ended, with a second entry waiting behind it. */
    private CompletableFuture<Boolean> sendBehindAnother() {
        CompletableFuture<Boolean> first = send("first", 1);
        patiently().until(() -> commits.size() == 1);
        CompletableFuture<Boolean> second = send("second", 1);
        patiently().until(() -> waiters.get() > 0);
        firstMayEnd.complete(null);
        first.join();
        return second;
    }

    @Test
    void aLoneSenderNeverWaits() {
        send("a", 1).join();
        send("b", 1).join();

        assertThat(commits).containsExactly(List.of("a"), List.of("b"));
        assertThat(waiters).hasValue(0);
    }

    @Test
    void theNextCommitWaitsForASenderThatWasJustAnswered() {
        var unused = sendBehindAnother();

        send("again", 1).join();

        assertThat(commits).containsExactly(List.of("first"), List.of("second", "again"));
    }

    @Test
    void aSenderThatStaysAwayIsWaitedForOnlyOnce() {
        CompletableFuture<Boolean> second = sendBehindAnother();

        timers.remove().run();
        second.join();
        send("third", 1).join();

        assertThat(commits).containsExactly(List.of("first"), List.of("second"), List.of("third"));
    }

    @Test
    void aLargeEntryLeavesBesideTheCommitInFlight() {
        CompletableFuture<Boolean> first = send("first", 1);
        patiently().until(() -> commits.size() == 1);

        send("large", 8 << 20).join();

        assertThat(first).isNotDone();
        firstMayEnd.complete(null);
    }
}
