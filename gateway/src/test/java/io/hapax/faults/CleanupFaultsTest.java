package io.hapax.faults;

import static io.hapax.cleanup.Cleanups.deduplicate;
import static io.hapax.testing.GatewayCalls.patiently;
import static io.hapax.testing.Usage.range;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.cleanup.Cleanups;
import io.hapax.testing.Fault;
import io.hapax.testing.FaultyLink;
import io.hapax.testing.GatewayProcess;
import io.hapax.testing.Reply;
import io.hapax.testing.Usage;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.apache.commons.io.FileUtils;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A deduplication and an erasure, with other things happening between their statements. */
class CleanupFaultsTest {
    private static final String DELETION = "DELETE FROM";

    @RegisterExtension
    static final Rig rig = new Rig();

    @BeforeAll
    static void start() {
        rig.start();
    }

    /** Each partition has two parts, with identical copies within and across them. Only OPTIMIZE merges them. */
    private static Usage tableWithDuplicates() {
        Usage usage = Usage.create(rig.engine());
        rig.engine()
                .query("ALTER TABLE " + usage.table() + " MODIFY SETTING max_bytes_to_merge_at_max_space_in_pool = 1");
        usage.storeDirectly(
                Stream.concat(range(0, 12).stream(), range(0, 3).stream()).toList());
        usage.storeDirectly(range(0, 6));
        return rig.guardForTest(usage);
    }

    private static void assertCleaned(Usage usage) {
        assertThat(rig.engine().query("SELECT groupArraySorted(99)(amount) FROM " + usage.table() + "_removed"))
                .isEqualTo("[0,0,1,1,2,2,3,4,5]");
        rig.assertExactOnceRebuilt(usage, range(0, 12), "may_hold_duplicates");
    }

    private static void merge(Usage usage, int partition) {
        rig.engine().query("OPTIMIZE TABLE " + usage.table() + " PARTITION " + partition + " FINAL");
    }

    @ParameterizedTest
    @ValueSource(strings = {"MODIFY COMMENT", DELETION})
    void aMergeBeforeAStatementLeavesItsRowsToTheNextRound(String statement) {
        Usage usage = tableWithDuplicates();
        FaultyLink.Trap trap = rig.link().once(statement, Fault.beforeForwarding(() -> merge(usage, 1)));

        assertThat(deduplicate(rig::admin, usage.table()).getInteger("removedRows"))
                .isEqualTo(9);

        assertThat(trap.isSprung()).isTrue();
        assertCleaned(usage);
    }

    @ParameterizedTest
    @ValueSource(strings = {"ALTER TABLE %s DROP PARTITION 0", "DELETE FROM %s WHERE part = 0"})
    void aCopyIsKeptIfSomeoneRemovesTheFirstAfterTheSearch(String statement) {
        Usage usage = Usage.create(rig.engine());
        rig.engine().query("INSERT INTO " + usage.table() + " VALUES ('a', 0, 1)");
        rig.engine().query("INSERT INTO " + usage.table() + " VALUES ('a', 1, 2)");
        rig.guardForTest(usage);
        rig.link()
                .once("GLOBAL IN", Fault.beforeReplying(() -> rig.engine().query(statement.formatted(usage.table()))));

        deduplicate(rig::admin, usage.table());

        assertThat(usage.stored()).containsExactly(2);
    }

    @Test
    @Tag("long")
    void aDeletionThatArrivesAfterTheNextRunHasBegunRemovesNothing() {
        Usage usage = tableWithDuplicates();
        FaultyLink.Trap late = rig.link().once(DELETION, Fault.hold());
        Cleanups.start(rig::admin, usage.table());
        late.awaitSprung();
        rig.stop();
        rig.start();
        var rowsAfterLateDeletion = new CompletableFuture<Integer>();
        rig.link().once("GLOBAL IN", Fault.beforeForwarding(() -> {
            late.release();
            rowsAfterLateDeletion.complete(usage.stored().size());
        }));

        deduplicate(rig::admin, usage.table());

        assertThat(rowsAfterLateDeletion).isCompletedWithValue(21);
        assertCleaned(usage);
    }

    @ParameterizedTest
    @Tag("long")
    @ValueSource(booleans = {false, true})
    void aRunFinishesWhatAKilledGatewayBegan(boolean deleted) {
        Usage usage = tableWithDuplicates();
        rig.stop();
        GatewayProcess process = rig.startProcess();
        rig.awaitHealth(200);
        FaultyLink.Trap trap = rig.link().once(deleted ? "SELECT _hapax_row FROM" : DELETION, Fault.hold());
        rig.guard(usage);
        var unused =
                Rig.inBackground(() -> rig.admin(usage.table() + "/deduplicate").post(""));
        trap.awaitSprung();

        process.kill();
        assertThat(usage.stored()).hasSize(deleted ? 12 : 21).containsAll(range(0, 12));
        merge(usage, 0);
        rig.start();
        deduplicate(rig::admin, usage.table());

        assertCleaned(usage);
    }

    @Test
    @Tag("long")
    void anErasureWaitsForACommitOfItsKeyAndOutlastsTheGatewaysFiles() throws IOException {
        Usage usage = rig.guardForTest(Usage.create(rig.engine()));
        FaultyLink.Trap commit = rig.link().once(usage::isCommit, Fault.hold());
        CompletableFuture<Reply> insert = rig.sendInBackground(usage, List.of(1, 2));
        commit.awaitSprung();

        var erasure = Rig.inBackground(() -> Cleanups.erase(rig::admin, usage.table(), "m-1"));
        patiently()
                .until(() ->
                        rig.engine().query("SELECT count() FROM hapax.erased").equals("1"));
        commit.release();
        insert.join().orFail();
        erasure.join();

        assertThat(usage.stored()).containsExactly(2);
        rig.stop();
        FileUtils.deleteDirectory(rig.data().resolve("keys").toFile());
        rig.start();
        rig.deliver(usage, List.of(1, 2, 3));
        assertThat(usage.stored()).containsExactly(2, 3);
        assertThat(rig.doubts(usage)).isEmpty();
    }
}
