package io.hapax.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.api.GuardOptions;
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
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Histories that once broke a promise, written out, since a seed means another history whenever the code changes. */
class ReplicaScenariosTest {
    @TempDir
    private Path scratch;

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

    /** Runs the steps once key 0 is stored. Until the world is healed, a replica does only what it is asked to sync. */
    private void play(Remember remember, Runnable steps) {
        var options = new GuardOptions(List.of("key"), 1, remember, GuardOptions.Mode.ENFORCE);
        var scenario = new Scenario(
                Setting.REPLICAS, 1, 2, 1, 0, Set.of(), 0, 0, 0, options, 0, false, 1, false, 10_000, false);
        world = new World(0, dice -> scenario, Set.of(), false);
        deployment = new Deployment(world, scratch);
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
