package io.hapax.faults;

import static io.hapax.testing.GatewayCalls.patiently;
import static io.hapax.testing.Usage.range;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Capability;
import io.hapax.testing.Fault;
import io.hapax.testing.FaultyLink.Trap;
import io.hapax.testing.Needs;
import io.hapax.testing.StoredKeys;
import io.hapax.testing.TestEngine;
import io.hapax.testing.Usage;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import org.apache.commons.io.file.PathUtils;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.extension.RegisterExtension;

/** ClickHouse gets {@code kill -9}, and comes back without some of its files, as after a power cut. */
@Needs(Capability.EMBEDDED)
class ClickHouseKillTest {
    @RegisterExtension
    static final Rig rig = new Rig();

    @Nested
    class Alone extends Crash {
        @Override
        boolean killsGateway() {
            return false;
        }
    }

    @Nested
    class WithTheGateway extends Crash {
        @Override
        boolean killsGateway() {
            return true;
        }
    }

    @TestInstance(TestInstance.Lifecycle.PER_CLASS)
    abstract static class Crash {
        private final TestEngine engine = rig.engine();
        private Usage withoutParts;
        private Usage behindItsView;
        private Usage withoutKeys;
        private Trap late;

        abstract boolean killsGateway();

        @BeforeAll
        void crash() throws IOException {
            if (killsGateway()) {
                rig.startProcess();
            } else {
                rig.start();
            }
            var lost = new ArrayList<Path>();
            withoutKeys = rig.guard(Tables.withoutView(engine));
            withoutKeys.store(rig, range(0, 20));
            withoutParts = rig.guard(Usage.create(engine));
            engine.query("SYSTEM STOP MERGES " + withoutParts.table());
            withoutParts.store(rig, range(0, 3));
            withoutParts.store(rig, range(3, 6));
            behindItsView = rig.guard(Tables.withFragileView(engine, Tables.COLUMNS, Tables.LAYOUT));
            Tables.poison(behindItsView, 1);
            assertThat(behindItsView.send(rig, range(0, 3)).status()).isEqualTo(500);
            rig.awaitCheckpoint(withoutKeys, 20);
            rig.awaitCheckpoint(withoutParts, 6);
            late = rig.link().once(withoutKeys::isCommit, Fault.hold());
            var unused = rig.sendInBackground(withoutKeys, range(20, 23));
            late.awaitSprung();

            lost.addAll(Tables.parts(
                    engine,
                    "database = '%s' AND table = 'usage' AND min_block_number > 3".formatted(withoutParts.database())));
            lost.addAll(Tables.parts(
                    engine, "table = 'dictionary' AND partition = '%s'".formatted(rig.guardId(withoutKeys))));

            Path keyFiles = rig.filesOf(withoutKeys);
            engine.kill();
            rig.link().refuseConnections();
            if (killsGateway()) {
                rig.stop();
                PathUtils.deleteDirectory(keyFiles);
                rig.startWithoutWaiting();
            }
            assertThat(withoutParts.send(rig, range(0, 6)).status()).isEqualTo(503);
            Tables.lose(lost);
            engine.restart();
            rig.link().heal();
        }

        @AfterAll
        void leaveNoGuards() {
            rig.stopAndForgetGuards();
        }

        @Test
        void aReplayRestoresLostPartsAndTheViewThatStillHasTheirRowsIsPutInDoubt() {
            assertThat(withoutParts.stored()).isEqualTo(range(0, 3));

            rig.deliver(withoutParts, range(0, 9));

            rig.assertExactOnceRebuilt(withoutParts, range(0, 9), "may_hold_lost_rows");
        }

        @Test
        void aViewThatLackedRowsAtTheCrashIsFilledOrPutInDoubt() {
            rig.deliver(behindItsView, range(0, 6));

            if (killsGateway()) {
                rig.assertExactOnceRebuilt(behindItsView, range(0, 6), "may_lack_rows");
            } else {
                rig.assertExact(behindItsView, range(0, 6));
            }
        }

        @Test
        void lostDictionaryRowsAreStoredAgainAndAnInsertFromBeforeTheCrashIsShutOut() {
            rig.deliver(withoutKeys, range(20, 40));

            assertThat(late.release().text()).contains("SESSION_NOT_FOUND");
            rig.assertHoldsOnce(withoutKeys, range(0, 40));
            String ofGuard = "guard = '%s'".formatted(rig.guardId(withoutKeys));
            patiently()
                    .until(() -> StoredKeys.read(engine::query, ofGuard).stream()
                                    .distinct()
                                    .count()
                            >= 20);
        }
    }
}
