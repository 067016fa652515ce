package io.hapax.protocol;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.hapax.api.MovedException;
import io.hapax.api.StoppedException;
import io.hapax.api.UnavailableException;
import io.hapax.concurrent.Scheduler;
import io.hapax.protocol.Fence.State;
import io.hapax.protocol.SessionBackend.Registration;
import java.io.IOException;
import java.time.Duration;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class FenceTest {
    private final FakeSessions server = new FakeSessions();
    private final Scheduler clock = new InlineScheduler();
    private final Fence fence = new Fence(FakeSessions.context(server, null, clock));
    private final Fence other = new Fence(FakeSessions.context(server, null, clock));

    @ParameterizedTest
    @CsvSource({
        "IDLE, IDLE CLAIMING",
        "CLAIMING, IDLE CLAIMING OPENING SUPERSEDED",
        "OPENING, IDLE CLAIMING HELD SUPERSEDED",
        "HELD, IDLE LOST",
        "LOST, IDLE CLAIMING SUPERSEDED",
        "SUPERSEDED, IDLE CLAIMING"
    })
    void onlyTheListedTransitionsAreLegal(State from, String legal) {
        assertThat(Stream.of(State.values()).filter(from::mayBecome).map(State::name))
                .containsExactly(legal.split(" "));
    }

    @Test
    void itHasAnEpochOnlyWhileHeldAndCannotTakeOverFromItself() throws IOException {
        assertThatIllegalStateException().isThrownBy(fence::epoch).withMessageContaining("IDLE");
        fence.takeOver(true);
        assertThatIllegalStateException()
                .isThrownBy(() -> fence.takeOver(true))
                .withMessageContaining("from HELD to CLAIMING");
        fence.lose();
        assertThatIllegalStateException().isThrownBy(fence::epoch).withMessageContaining("LOST");
    }

    @Test
    void aTakeOverLeavesOnlyItsOwnSessionsOpen() throws IOException {
        other.takeOver(true);

        assertThat(fence.takeOver(true)).isFalse();

        assertThat(server.active()).containsExactly(fence.epoch());
        assertThat(server.open)
                .hasSize(Session.COUNT)
                .extracting(Session::epoch)
                .containsOnly(fence.epoch());
    }

    @Test
    void itKnowsWhetherAnotherGatewayWroteInBetween() throws IOException {
        fence.takeOver(true);
        fence.lose();
        assertThat(fence.takeOver(true)).isTrue();

        other.takeOver(true);
        other.release();
        fence.lose();
        assertThat(fence.takeOver(true)).isFalse();
    }

    @Test
    void aRunningInsertHoldsTheTakeOverUpAndItsRetriesShareOneEpoch() throws IOException {
        other.takeOver(true);
        server.busy.add(new Session(other.epoch(), 0));

        for (int attempt = 0; attempt < 3; attempt++) {
            assertThatThrownBy(() -> fence.takeOver(true)).hasMessageContaining("is still running");
            assertThat(fence.state()).isEqualTo(State.CLAIMING);
        }
        server.busy.clear();
        fence.takeOver(true);

        assertThat(server.rows).hasSize(2);
    }

    @Test
    void anEpochRegisteredWhileItOpensSupersedesIt() {
        server.beforeOpening = () -> server.register(new WriterEpoch(9, 0));

        assertThatThrownBy(() -> fence.takeOver(true)).isInstanceOf(MovedException.class);

        assertThat(fence.state()).isEqualTo(State.SUPERSEDED);
    }

    @Test
    void onceSupersededItYieldsForAWhileUnlessForced() throws IOException {
        fence.takeOver(true);
        other.takeOver(true);
        fence.lose();
        assertThatThrownBy(() -> fence.takeOver(true)).isInstanceOf(MovedException.class);
        assertThatThrownBy(() -> fence.takeOver(true)).isInstanceOf(MovedException.class);
        assertThat(fence.isYielding()).isTrue();

        clock.sleep(Duration.ofSeconds(5));
        assertThat(fence.haveCompetitorsLeft()).isFalse();
        assertThat(fence.takeOver(true)).isFalse();

        other.lose();
        other.forceNextTakeOver();
        assertThat(other.takeOver(true)).isFalse();
        assertThat(server.active()).containsExactly(other.epoch());
    }

    @Test
    void releasingRetiresAnEpochThatNeverOpened() throws IOException {
        other.takeOver(true);
        server.busy.add(new Session(other.epoch(), 0));
        assertThatThrownBy(() -> fence.takeOver(true)).isInstanceOf(UnavailableException.class);

        fence.release();

        assertThat(fence.state()).isEqualTo(State.IDLE);
        assertThat(server.active()).containsExactly(other.epoch());
    }

    @Test
    void anotherAccountsSessionsStopTheTable() {
        var foreign = new WriterEpoch(1, 0);
        server.rows.put(foreign, new Registration(foreign, "earlier", "server", false));

        assertThatThrownBy(() -> fence.takeOver(true))
                .isInstanceOf(StoppedException.class)
                .hasMessageContaining("'earlier'");
    }
}
