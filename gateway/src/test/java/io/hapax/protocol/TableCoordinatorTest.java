package io.hapax.protocol;

import static io.hapax.testing.GatewayCalls.patiently;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.hapax.api.GuardException;
import io.hapax.api.GuardFutures;
import io.hapax.api.GuardStatus;
import io.hapax.api.GuardStatus.State;
import io.hapax.api.MovedException;
import io.hapax.api.Role;
import io.hapax.concurrent.LogicalClock;
import io.hapax.concurrent.Scheduler;
import io.hapax.concurrent.ThreadScheduler;
import io.hapax.parts.PartFilter;
import io.hapax.parts.PartList;
import io.hapax.parts.ServerClock;
import io.hapax.parts.TableSnapshot;
import io.hapax.protocol.CoordinatorState.Phase;
import java.io.IOException;
import java.lang.reflect.Proxy;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class TableCoordinatorTest {
    private final FakeSessions server = new FakeSessions();
    private final Scheduler threads = new ThreadScheduler();
    private final AtomicInteger statesOpened = new AtomicInteger();
    private final AtomicInteger failingSnapshots = new AtomicInteger();

    /** It has no checkpoint, and forgets those that it is given. */
    private final CheckpointStore checkpoints = (CheckpointStore) Proxy.newProxyInstance(
            getClass().getClassLoader(),
            new Class<?>[] {CheckpointStore.class},
            (store, method, arguments) -> Optional.empty());

    private final TableContext context = FakeSessions.context(server, checkpoints, threads);
    private TableCoordinator<EmptyTable> coordinator;

    private final class EmptyTable implements TableState {
        private final ServerClock clock = new ServerClock(0, 0);
        private final TableSnapshot snapshot = new TableSnapshot(null, PartList.NONE, List.of(), Map.of(), clock);

        EmptyTable(Restored restored) {
            statesOpened.incrementAndGet();
        }

        @Override
        public LateCommits lateCommits() {
            return LateCommits.AWAITED;
        }

        @Override
        public int parallelCommits() {
            return 1;
        }

        @Override
        public TableSnapshot recover(Session session, Progress progress) {
            return snapshot;
        }

        @Override
        public TableSnapshot follow(Session session, CommitQueue commits, Reason reason) throws IOException {
            if (failingSnapshots.getAndDecrement() > 0) {
                throw new IOException("No answer");
            }
            return snapshot;
        }

        @Override
        public boolean isDue() {
            return false;
        }

        @Override
        public long revision() {
            return 0;
        }

        @Override
        public Checkpoint capture(boolean last) {
            var segment = new Checkpoint.Segment(0, DictionaryManifest.NONE, 0, 0, PartFilter.ALL, Map.of());
            return new Checkpoint(0, List.of(segment), null, List.of());
        }

        @Override
        public GuardStatus.Contents contents() {
            return GuardStatus.Contents.NONE;
        }

        @Override
        public void close(GuardException error) {}
    }

    @BeforeEach
    void start(@TempDir Path directory) throws GuardException {
        coordinator = new TableCoordinator<>(context, new Recovery<>(context, EmptyTable::new, directory));
        threads.spawn(coordinator::run);
        awaitSnapshot();
    }

    @AfterEach
    void stop() {
        coordinator.close();
        coordinator.ended.join();
    }

    private void awaitSnapshot() throws GuardException {
        GuardFutures.get(threads, context.barrier.after(LogicalClock.next()));
    }

    private long epoch() {
        return coordinator.recovery.serving.epoch().number();
    }

    @ParameterizedTest
    @CsvSource({
        "STANDBY, STANDBY RECOVERING CLOSED",
        "RECOVERING, STANDBY SERVING FAILED CLOSED",
        "SERVING, STANDBY RECOVERING CLOSED",
        "FAILED, STANDBY RECOVERING CLOSED",
        "CLOSED, ''"
    })
    void onlyTheListedTransitionsAreLegal(Phase from, String legal) {
        assertThat(String.join(
                        " ",
                        Stream.of(Phase.values())
                                .filter(from::mayBecome)
                                .map(Phase::name)
                                .toList()))
                .isEqualTo(legal);
    }

    @Test
    void anIllegalTransitionThrowsAndAStallIsReported() {
        Scheduler clock = new InlineScheduler();
        var state = new CoordinatorState(context.table, clock);
        assertThatIllegalStateException()
                .isThrownBy(() -> state.moveTo(Phase.SERVING, State.READY, null))
                .withMessageContaining("from STANDBY to SERVING");

        state.beginRecovery();
        state.moveTo(Phase.SERVING, State.READY, null);
        clock.sleep(Duration.ofSeconds(30));
        assertThat(state.status().state()).isEqualTo(State.UNAVAILABLE);
        state.progressed();
        assertThat(state.status().state()).isEqualTo(State.READY);
    }

    @ParameterizedTest
    @CsvSource({"1, 1", "2, 2"})
    void onlyASecondFailedSnapshotCostsAFenceAndTheStateIsKept(int failures, long epoch) throws GuardException {
        failingSnapshots.set(failures);

        awaitSnapshot();

        assertThat(coordinator.state.phase()).isEqualTo(Phase.SERVING);
        assertThat(epoch()).isEqualTo(epoch);
        assertThat(statesOpened).hasValue(1);
    }

    @Test
    void aFailedRecoveryGivesItsReasonAndIsRetriedUnasked() {
        server.down = true;
        coordinator.recovery.serving.commits().abort(true);

        assertThatThrownBy(this::awaitSnapshot).hasMessageContaining("Connection refused");
        assertThat(coordinator.state.status().state()).isEqualTo(State.UNAVAILABLE);
        server.down = false;

        patiently().until(() -> coordinator.state.phase() == Phase.SERVING);
        assertThat(epoch()).isEqualTo(2);
    }

    @Test
    void losingTheLeaseReleasesTheTableAndDiscardsTheState() throws GuardException {
        coordinator.assume(Role.IDLE).join();

        assertThat(coordinator.state.phase()).isEqualTo(Phase.STANDBY);
        assertThat(server.active()).isEmpty();
        assertThatThrownBy(this::awaitSnapshot).isInstanceOf(MovedException.class);

        coordinator.assume(Role.OWNER).join();
        awaitSnapshot();
        assertThat(statesOpened).hasValue(2);
    }

    @Test
    void aClosedCoordinatorFailsEveryRequest() {
        stop();

        assertThat(coordinator.state.phase()).isEqualTo(Phase.CLOSED);
        assertThat(server.active()).isEmpty();
        assertThatThrownBy(this::awaitSnapshot).hasMessageContaining("being stopped");
    }
}
