package io.hapax.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.api.Remember;
import io.hapax.simulation.MergeSimulation.Table;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Histories of a primary-key table on replicas that random faults reach too rarely. The model checks every change. */
class PrimaryKeyScenariosTest {
    @TempDir
    private Path scratch;

    @Test
    void anIdThatAReplicaShowedBeforeItsCommitFailedGoesToNoOtherKey() {
        play(true, Set.of(Fault.LOST_KEEPER_ANSWER), new Table("aggregation", true, false), table -> {
            // A snapshot that sees the part come and go makes the gateway reload its keys.
            table.storage.beforeSending = table::askForSnapshot;
            long stored =
                    LongStream.range(0, 200).filter(key -> table.add(key, 1)).count();

            assertThat(stored).isBetween(100L, 199L);
        });
    }

    @Test
    void withoutAQuorumACommitThatBuiltOnALostRowIsNotSentAgain() {
        play(false, Set.of(), new Table("aggregation", false, true), table -> {
            assertThat(table.add(0, 10)).isTrue();
            ModelServer replica = Aftermath.writtenThrough(table.site.servers());
            table.site
                    .servers()
                    .forEach(other -> table.script.await(
                            replica.keeper.log.synchronize(other, ReplicationLog.Topic.OWNERS, any -> true)));
            table.storage.beforeSending = () -> replica.stop(Duration.ofSeconds(60));
            assertThat(table.add(0, 1)).isFalse();

            replica.keeper.drop(replica, table.storage);
            table.script.sleep(Duration.ofSeconds(20));

            assertThat(table.add(0, 100)).isTrue();
            assertThat(table.model.row(0).get(MergeModel.N)).isEqualTo(100);
        });
    }

    private void play(boolean quorum, Set<Fault> faults, Table table, Consumer<MergeSimulation> steps) {
        var world = new World(
                0,
                dice -> Scenario.ofReplicas(faults, Remember.STORED, 0, 10_000, quorum)
                        .forPrimaryKeyTable(),
                Set.of(),
                false);
        Consumer<MergeSimulation> leaseTaken = started -> started.script.sleep(Duration.ofSeconds(1));

        assertThat(MergeSimulation.run(world, scratch, table, leaseTaken.andThen(steps)))
                .isEmpty();
    }
}
