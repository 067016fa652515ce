package io.hapax.faults;

import static io.hapax.testing.Usage.range;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Fault;
import io.hapax.testing.FaultyLink.Trap;
import io.hapax.testing.Usage;
import java.io.IOException;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import org.apache.commons.io.file.PathUtils;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** One {@code kill -9} of a gateway, each of whose tables has been halted at another step. */
class GatewayKillTest {
    /** The request at which a table is halted. It is delivered, if it was not yet, after the successor's retry. */
    enum Step {
        COMMIT_ON_ITS_WAY(null, Fault.hold()),
        COMMIT_STORED(null, Fault.forward().then(Fault.hold())),
        KEYS_ON_THEIR_WAY("hapax.dictionary", Fault.hold()),
        KEYS_STORED("hapax.dictionary", Fault.forward().then(Fault.hold())),
        CHECKPOINT_ON_ITS_WAY("hapax.checkpoints", Fault.hold()),
        CHECKPOINT_STORED("hapax.checkpoints", Fault.forward().then(Fault.hold()));

        private final String archive;

        @SuppressWarnings("ImmutableEnumChecker")
        private final Fault fault;

        Step(String archive, Fault fault) {
            this.archive = archive;
            this.fault = fault;
        }
    }

    private record Halted(Usage usage, Trap trap) {}

    @RegisterExtension
    static final Rig rig = new Rig();

    private static final Map<Step, Halted> halted = new EnumMap<>(Step.class);
    private static Usage behindItsView;
    private static Usage archived;

    @BeforeAll
    static void killAtEveryStep() throws IOException {
        rig.startProcess();
        for (Step step : Step.values()) {
            halted.put(step, haltAt(step));
        }
        archived = rig.guardForever(Tables.withoutView(rig.engine()));
        archived.store(rig, range(0, 6));
        rig.engine().query("TRUNCATE TABLE " + archived.table());
        rig.admin(archived.table() + "/forget")
                .post("{\"keys\": [{\"id\": \"m-2\"}]}")
                .orFail();

        behindItsView = rig.guard(Tables.withFragileView(rig.engine(), Tables.COLUMNS, Tables.LAYOUT));
        halted.values().forEach(table -> table.trap.awaitSprung());
        Tables.poison(behindItsView, 1);
        Trap threw = rig.link().once(behindItsView::isCommit, Fault.forward().then(Fault.hold()));
        var unused = rig.sendInBackground(behindItsView, range(0, 3));
        threw.awaitSprung();

        rig.stop();
        Tables.cure(behindItsView);
        PathUtils.deleteDirectory(rig.filesOf(archived));
        rig.start();
    }

    private static Halted haltAt(Step step) {
        Usage usage = rig.guard(Usage.create(rig.engine()));
        usage.store(rig, range(0, 3));
        if (step.archive == null) {
            Trap trap = rig.link().once(usage::isCommit, step.fault);
            var unusedReply = rig.sendInBackground(usage, range(3, 6));
            return new Halted(usage, trap);
        }
        String guard = rig.guardId(usage);
        Trap trap = rig.link()
                .once(
                        request -> request.line().contains("INSERT INTO " + step.archive)
                                && request.line().contains(guard),
                        step.fault);
        usage.store(rig, range(3, 6));
        return new Halted(usage, trap);
    }

    @ParameterizedTest
    @EnumSource
    void aSuccessorStoresExactlyWhatIsMissingAndShutsOutWhatComesLate(Step step) {
        Usage usage = halted.get(step).usage;

        // The new keys come first, to take any id that the dead gateway gave out and did not save.
        assertThat(usage.store(rig, range(6, 30))).isEqualTo(24);
        assertThat(usage.store(rig, range(0, 6))).isEqualTo(step == Step.COMMIT_ON_ITS_WAY ? 3 : 0);
        String lateAnswer = halted.get(step).trap.release().text();

        assertThat(lateAnswer.contains("SESSION_NOT_FOUND"))
                .isEqualTo(step.name().endsWith("WAY"));
        rig.assertHoldsOnce(usage, range(0, 30));
        usage.assertViewEqualsTable();
        assertThat(rig.activity(usage, "rebuilds")).isZero();
    }

    @Test
    void aViewThatThrewJustBeforeTheKillIsPutInDoubt() {
        rig.assertExactOnceRebuilt(behindItsView, range(0, 3), "may_lack_rows");
    }

    @Test
    void whatWasRememberedForeverOrForgottenStaysSoWithoutRowsOrFiles() {
        assertThat(archived.store(rig, range(0, 7))).isEqualTo(2);
        assertThat(archived.stored()).isEqualTo(List.of(2, 6));
    }
}
