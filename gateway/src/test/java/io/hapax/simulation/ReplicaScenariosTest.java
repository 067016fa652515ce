package io.hapax.simulation;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.hapax.api.Doubt;
import io.hapax.api.InsertResult;
import io.hapax.api.Remember;
import io.hapax.parts.Mutation;
import io.hapax.protocol.SessionBackend.Registration;
import io.hapax.protocol.WriterEpoch;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Histories with replicas, written out, since a seed means another history whenever the code changes. */
class ReplicaScenariosTest {
    private static final Duration OUTAGE = Duration.ofSeconds(60);

    @TempDir
    private Path scratch;

    private Set<Safeguard> missing = Set.of();
    private int views;
    private World world;
    private Deployment deployment;
    private Timeline.Program script;

    @Test
    void forgettingWaitsForADeleteThatTheGatewaysReplicaHasYetToApply() {
        play(Remember.FOREVER, () -> {
            ModelTable table = deployment.sites().get(0).table();
            deployment.promises.tableChanged(Fault.DELETE);
            table.mutate(Mutation.Effect.DELETES, row -> null);
            table.finishMutations();
            gateway().process.spawn(() -> deployment.operator.forget(gateway(), 0));
            script.sleep(Duration.ofSeconds(2));
            world.healed = true;
            script.sleep(Duration.ofSeconds(10));

            assertThat(written(0)).isOne();
        });
    }

    @Test
    void aRegistrationThatARivalAbandonedDoesNotTieTheOwnerToItsReplica() {
        play(Remember.STORED, () -> {
            List<ModelServer> replicas = deployment.sites().get(0).servers();
            world.healed = true;
            script.sleep(Duration.ofSeconds(1));
            ModelServer current = Aftermath.writtenThrough(replicas);
            var rival = new Registration(new WriterEpoch(2, 0), "service", current.name, false);
            replicas.forEach(replica -> replica.owners.add(rival));
            script.sleep(Duration.ofSeconds(15));
            deployment.promises.expectRefusals();
            Aftermath.writtenThrough(replicas).unreachableUntil = Long.MAX_VALUE;

            assertThat(written(1)).isOne();
        });
    }

    @Test
    void aReplicaThatDiesDuringAHandOverDoesNotHoldUpTheNextOwner() {
        play(Remember.STORED, true, 10_000, () -> {
            world.healed = true;
            deployment.promises.expectRefusals();
            script.sleep(Duration.ofSeconds(8));
            Aftermath.writtenThrough(deployment.sites().get(0).servers()).stop(OUTAGE.multipliedBy(10));
            deployment.fleet.hosts.get(0).close(any -> {});
            script.sleep(OUTAGE);

            assertThat(written(1)).isOne();
            assertThat(written(0)).isZero();
        });
    }

    @Test
    void withAQuorumAStoppedReplicaCostsACommitInFlightUnderTenSeconds() {
        play(Remember.STORED, true, 10_000, () -> {
            ModelServer stopped = stopTheReplicaDuringACommitOf(1);

            assertThat(stopped.isStoppedFor(Duration.ofSeconds(10))).isFalse();
            assertThat(written(1)).isZero();
            script.sleep(OUTAGE);
            assertThat(written(1)).isZero();
        });
    }

    @Test
    void withoutAQuorumOnlyTheKeysInFlightWaitForAStoppedReplica() {
        play(Remember.STORED, false, 10_000, () -> {
            ModelServer stopped = stopTheReplicaDuringACommitOf(1);

            assertThat(written(2)).isOne();
            assertThatThrownBy(() -> written(1)).hasMessageContaining("Only the replica '" + stopped + "'");
            script.sleep(OUTAGE);
            written(1);
            assertThat(deployment.sites().get(0).rowsOnAnyReplica()).hasSize(3);
        });
    }

    @Test
    void commitsWaitRatherThanPushAResentTokenOutOfItsWindow() {
        play(Remember.STORED, true, 12, () -> {
            stopTheReplicaDuringACommitOf(1);

            assertThatThrownBy(() -> IntStream.range(2, 14).forEach(this::written))
                    .hasMessageContaining("push its token out of the deduplication window");
            script.sleep(Duration.ofSeconds(15));
            IntStream.range(2, 30).forEach(this::written);
            script.sleep(OUTAGE);
            assertThat(deployment.sites().get(0).rowsOnAnyReplica()).hasSize(30);
        });
    }

    /** The window is too small for a resend, so the key is stored under another token once its first commit has expired. */
    @Test
    void onlyItsTimeLimitStopsACommitThatWakesLate() {
        Runnable steps = () -> {
            stopTheReplicaDuringACommitOf(1);
            script.sleep(Duration.ofSeconds(20));
            assertThat(written(1)).isOne();
            script.sleep(OUTAGE);
        };
        play(Remember.STORED, true, 4, steps);

        missing = Set.of(Safeguard.TIME_LIMIT);
        assertThatThrownBy(() -> play(Remember.STORED, true, 4, steps)).hasMessageContaining("Stored twice");
    }

    /** No checkpoint has the key or its part, and no replica lists either. */
    @Test
    void aPartitionThatCameAndWentAcrossACrashPutsTheViewsInDoubt() {
        views = 1;
        Runnable steps = () -> {
            world.healed = true;
            deployment.fleet.hosts.get(0).kill();
            deployment.promises.tableChanged(Fault.TRUNCATE);
            deployment.sites().get(0).table().truncate();
            script.sleep(OUTAGE);

            assertThat(gateway().guard().status().contents().doubts())
                    .as("the doubts")
                    .extracting(Doubt::kind)
                    .containsExactly(Doubt.Kind.MAY_HOLD_LOST_ROWS);
        };
        play(Remember.STORED, steps);

        missing = Set.of(Safeguard.PARTITION_DROPS);
        assertThatThrownBy(() -> play(Remember.STORED, steps)).hasMessageContaining("the doubts");
    }

    /** Returns once the request is answered, in either way. The commit waits in the stopped replica's socket. */
    private ModelServer stopTheReplicaDuringACommitOf(int key) {
        world.healed = true;
        deployment.promises.expectRefusals();
        script.sleep(Duration.ofSeconds(8));
        ModelServer replica = Aftermath.writtenThrough(deployment.sites().get(0).servers());
        replica.stop(OUTAGE);
        script.await(deployment.clients.send(gateway(), List.of(key)));
        return replica;
    }

    private void play(Remember remember, Runnable steps) {
        play(remember, false, 10_000, steps);
    }

    /** Runs the steps once key 0 is stored. Until the world is healed, a replica does only what it is asked to sync. */
    private void play(Remember remember, boolean quorum, int window, Runnable steps) {
        world = new World(0, dice -> Scenario.ofReplicas(Set.of(), remember, views, window, quorum), missing, false);
        deployment = new Deployment(world, scratch.resolve("missing-" + missing.size()));
        script = world.timeline.new Program();
        Runnable story = () -> {
            deployment.fleet.start();
            assertThat(written(0)).isOne();
            steps.run();
        };
        assertThat(world.timeline.run(script, story, () -> {
                    deployment.promises.observe();
                    deployment.sites().get(0).work(world);
                }))
                .isEmpty();
    }

    private Gateway gateway() {
        return deployment.fleet.hosts.get(0).gateway().orElseThrow();
    }

    private long written(int key) {
        CompletableFuture<InsertResult> answer = deployment.clients.send(gateway(), List.of(key));
        script.await(answer);
        return answer.join().written();
    }
}
