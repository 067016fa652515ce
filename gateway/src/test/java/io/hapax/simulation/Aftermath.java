package io.hapax.simulation;

import io.hapax.api.Doubt;
import io.hapax.api.GuardStatus;
import io.hapax.api.GuardStatus.State;
import io.hapax.api.InsertResult;
import io.hapax.api.VerifyReport;
import io.hapax.concurrent.Scheduler;
import io.hapax.protocol.SessionBackend.Registration;
import io.hapax.simulation.Edition.Member;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Checks what must hold once the faults have stopped. */
final class Aftermath {
    /** Faults that are under way take up to a quarter of a minute to play out. */
    private static final Duration RECOVERY = Duration.ofSeconds(60);

    /** A view that keeps throwing is given five minutes. */
    private static final Duration VIEW_RECOVERY = Duration.ofMinutes(6);

    private static final Duration POLL = Duration.ofSeconds(2);

    private static final Duration CHECKPOINTING = Duration.ofSeconds(7);

    /** Two seconds are promised. */
    private static final Duration LEARNING = Duration.ofSeconds(2);

    private final World world;
    private final Scheduler script;
    private final Deployment deployment;
    private final Fleet fleet;
    private final Scenario scenario;

    Aftermath(World world, Scheduler script, Deployment deployment) {
        this.world = world;
        this.script = script;
        this.deployment = deployment;
        this.fleet = deployment.fleet;
        this.scenario = world.scenario;
    }

    void check() {
        script.sleep(Duration.ofSeconds(scenario.faults().isEmpty() ? 1 : 9));
        awaitRest();
        Gateway gateway = world.dice.pick(fleet.hosts).gateway().orElseThrow();
        within(RECOVERY, "the table to be taken over", () -> succeeds(gateway, List.of()));
        if (held().stream().anyMatch(member -> member.guard().status().state() == State.STANDING_BY)) {
            // Only a request with rows reaches a shard, and takes it back from a rival. A view may still fail it.
            succeeds(gateway, deployment.clients.allKeys());
        }
        within(
                VIEW_RECOVERY,
                "the views to be completed or put in doubt",
                () -> status().contents().unfinishedCommits() == 0);
        within(RECOVERY, "a replay to succeed", () -> succeeds(gateway, deployment.clients.allKeys()));
        within(RECOVERY, "each unit to have an heir that is warm", this::areHeirsWarm);
        awaitRest();
        if (scenario.hasOneGuard() && (scenario.faults().isEmpty() || scenario.hasOnly(Fault.HARMLESS))) {
            checkNothingWasRead();
        }
        checkAudit(gateway);
        checkNoViewCountsTwiceUnreported();
        if (deployment.promises.mustAccountForViews()) {
            checkViews(gateway);
        }
        if (deployment.promises.mustReportLostRows()) {
            checkViewsAgreeUnlessInDoubt();
        }
        if (scenario.enforces()) {
            checkDirectRowIsLearnt(gateway);
        }
        scenario.options()
                .remember()
                .window()
                .filter(any -> scenario.hasOneGuard())
                .ifPresent(this::checkKeysAreForgotten);
        if (scenario.setting().isSharded()) {
            checkServesWithoutAShard(gateway);
        }
        deployment
                .sites()
                .get(0)
                .keeper()
                .filter(keeper -> keeper.replicas.size() > 1)
                .ifPresent(keeper -> checkMovesOnlyIfSafe(keeper.replicas, gateway));
    }

    /** Twice in a row, since a hand-over may have been agreed on and not yet begun. */
    private void awaitRest() {
        within(RECOVERY, "each unit to have one owner that serves or stands by, with nobody's help", () -> {
            List<Member> before = held();
            script.sleep(POLL);
            return isAtRest() && held().equals(before);
        });
    }

    private boolean isAtRest() {
        List<Site> sites = deployment.sites();
        return sites.stream().flatMap(site -> site.servers().stream()).noneMatch(ModelServer::isStopped)
                && sites.stream()
                        .allMatch(site -> site.table() != null && !site.table().isMutating())
                && fleet.hosts.stream()
                        .allMatch(host -> host.gateway().filter(this::isIdle).isPresent())
                && IntStream.range(0, sites.size()).allMatch(this::isServed);
    }

    /** An owner cannot tell a rival that died with the table from one that it cannot hear, and leaves it to a request. */
    private boolean isServed(int shard) {
        boolean abandoned = deployment.sites().get(shard).servers().stream()
                .filter(ModelServer::isReachable)
                .flatMap(server -> ModelSessions.ownersOn(server, Long.MAX_VALUE).stream())
                .anyMatch(owner -> !owner.retired());
        List<State> owners = membersOf(shard)
                .filter(member -> member.lease().isHeld())
                .map(member -> member.guard().status().state())
                .toList();
        return owners.equals(List.of(State.READY)) || (abandoned && owners.equals(List.of(State.STANDING_BY)));
    }

    private boolean isIdle(Gateway gateway) {
        return !gateway.closing
                && !gateway.edition.outdated().getAsBoolean()
                && deployment.clients.waitingFor(gateway).isEmpty();
    }

    private boolean areHeirsWarm() {
        return fleet.hosts.size() == 1
                || IntStream.range(0, deployment.sites().size())
                        .allMatch(shard -> membersOf(shard)
                                .anyMatch(member -> member.guard().standing().warm()));
    }

    private Stream<Member> membersOf(int shard) {
        return fleet.alive().map(gateway -> gateway.edition.members().get(shard));
    }

    private List<Member> held() {
        return fleet.alive()
                .flatMap(gateway -> gateway.edition.members().stream())
                .filter(member -> member.lease().isHeld())
                .toList();
    }

    /** The promises hold for these requests as for all: a key with a row is dropped, and one without is stored. */
    private boolean succeeds(Gateway gateway, List<Integer> keys) {
        // As after any statement, so that even a request without rows makes the gateway take a snapshot.
        fleet.tellOfChange(gateway);
        CompletableFuture<InsertResult> answer = deployment.clients.send(gateway, keys);
        script.await(answer, RECOVERY);
        world.check(answer.isDone(), "A request was never answered");
        return !answer.isCompletedExceptionally();
    }

    private void checkNothingWasRead() {
        GuardStatus.Activity activity = status().activity();
        boolean readsNewRows =
                scenario.ttl() || scenario.replicas() > 1 || !scenario.faults().isEmpty();
        // Rows that leave a part between two snapshots in which a DELETE ran too may have been deleted.
        boolean mayRescan = scenario.ttl() && scenario.faults().contains(Fault.DELETE_NOTHING);
        world.check(
                activity.fences() == 1
                        && (mayRescan || activity.rebuilds() == 1)
                        && (readsNewRows || activity.catchUps() == 0),
                "An undisturbed guard should read its table once, to adopt it: %s",
                activity);
    }

    private void checkAudit(Gateway gateway) {
        VerifyReport audit;
        try {
            audit = gateway.guard().verify();
        } catch (IOException failure) {
            if (deployment.promises.isTableUntouched()) {
                throw new UncheckedIOException(failure);
            }
            // A merge dropped rows under it, and it says to try again.
            return;
        }
        boolean rowsStay = !scenario.ttl() && !scenario.options().forever();
        world.check(audit.unknownRows() == 0 && (!rowsStay || audit.keysWithoutRow() == 0), "%s", audit);
    }

    private void checkNoViewCountsTwiceUnreported() {
        List<Doubt> doubts = status().contents().doubts();
        for (Site site : deployment.sites()) {
            for (ModelView view : site.table().views) {
                List<Integer> twice = deployment.promises.countedTwice(view);
                world.check(
                        twice.isEmpty()
                                || doubts.stream()
                                        .anyMatch(doubt -> doubt.view().equals(view.definition.name())),
                        "Counted twice: %s in %s",
                        twice,
                        view.definition.name());
            }
        }
    }

    /** The seconds on top are for the clock's rounding, and for the checkpoint after which keys are deleted. */
    private void checkKeysAreForgotten(Duration window) {
        world.merging = false;
        script.sleep(window.multipliedBy(3).dividedBy(2).plusSeconds(5));
        world.check(status().contents().keys() == 0, "Keys outlast their window: %s", status().contents());
        script.sleep(CHECKPOINTING);
        ModelServer server = deployment.sites().get(0).servers().get(0);
        world.check(
                scenario.replicas() > 1 || server.dictionary.isEmpty(),
                "ClickHouse keeps forgotten keys: %s",
                server.dictionary);
    }

    private void checkViews(Gateway gateway) {
        checkViewsAgreeUnlessInDoubt();
        within(RECOVERY, "every doubt to be repaired", () -> {
            status().contents().doubts().forEach(doubt -> deployment.operator.repair(gateway, doubt));
            return status().contents().doubts().isEmpty();
        });
        checkViewsAgreeUnlessInDoubt();
    }

    private void checkViewsAgreeUnlessInDoubt() {
        List<Doubt> doubts = status().contents().doubts();
        world.check(doubts.stream().allMatch(doubt -> doubt.rows() > 0), "A doubt is about no rows: %s", doubts);
        deployment.sites().forEach(site -> checkViewsAgreeUnlessInDoubt(site.table(), doubts));
    }

    private void checkViewsAgreeUnlessInDoubt(ModelTable table, List<Doubt> doubts) {
        long sum = ModelView.sumOf(table.visibleRows().map(StoredRow::row));
        for (ModelView view : table.views) {
            world.check(
                    view.sum() == sum
                            || doubts.stream().anyMatch(doubt -> doubt.view().equals(view.definition.name())),
                    "View %s differs from its table, and no doubt says so",
                    view.definition.name());
        }
    }

    private void checkDirectRowIsLearnt(Gateway gateway) {
        int key = deployment.clients.unusedKey();
        deployment.promises.tableChanged(Fault.DIRECT_INSERT);
        deployment
                .changesOn(world.dice.pick(deployment.sites()))
                .insert("0", List.of(deployment.clients.row(key, Row.Flaw.NONE)));
        // A row on the wrong shard takes one poll to reach that shard's owner, and another to reach the other gateways.
        Duration learning = scenario.setting() == Setting.SPLIT ? LEARNING.plusSeconds(1) : LEARNING;
        script.sleep(learning);
        CompletableFuture<InsertResult> answer = deployment.clients.send(gateway, List.of(key));
        script.await(answer);
        world.check(answer.join().written() == 0, "A direct insert went unnoticed for %s", learning);
    }

    private void checkServesWithoutAShard(Gateway gateway) {
        int shards = deployment.sites().size();
        int key = deployment.clients.unusedKey();
        int down = (ModelLayouts.shardOf(key, shards) + 1) % shards;
        if (shards > 1) {
            cutOff(deployment.sites().get(down).servers().get(0));
            script.sleep(world.dice.upToMillis(3_000));
            CompletableFuture<InsertResult> answer = deployment.clients.send(gateway, List.of(key));
            script.await(answer, RECOVERY);
            world.check(
                    answer.isDone() && !answer.isCompletedExceptionally(),
                    "A new key needed a shard that is not its own");
        }
    }

    /** An owner knows when it has left nothing on its replica. Its successor cannot know that. */
    private void checkMovesOnlyIfSafe(List<ModelServer> replicas, Gateway gateway) {
        // Each merge leads to a checkpoint, and one that is cut off rightly ties the owner to its replica.
        world.merging = false;
        script.sleep(CHECKPOINTING);
        ModelServer first = cutOff(writtenThrough(replicas));
        world.check(succeeds(gateway, List.of(deployment.clients.unusedKey())), "The guard stayed with %s", first);
        first.unreachableUntil = 0;
        ModelServer second = cutOff(writtenThrough(replicas));
        fleet.hosts.forEach(Host::kill);
        script.sleep(CHECKPOINTING);
        Gateway successor = fleet.hosts.get(0).gateway().orElseThrow();
        List<Integer> keys = List.of(deployment.clients.unusedKey());
        world.check(!succeeds(successor, keys), "The guard left %s with sessions open", second);
        second.unreachableUntil = 0;
        within(RECOVERY, "inserts to go on once the replica is back", () -> succeeds(successor, keys));
    }

    static ModelServer writtenThrough(List<ModelServer> replicas) {
        List<Registration> owners = ModelSessions.ownersOn(replicas.get(0), Long.MAX_VALUE);
        String name = owners.get(owners.size() - 1).server();
        return replicas.stream()
                .filter(replica -> replica.name.equals(name))
                .findAny()
                .orElseThrow();
    }

    private ModelServer cutOff(ModelServer server) {
        world.timeline.note("%s is cut off", server);
        deployment.promises.expectRefusals();
        server.unreachableUntil = Long.MAX_VALUE;
        return server;
    }

    private void within(Duration limit, String what, BooleanSupplier done) {
        long start = script.nanos();
        while (!done.getAsBoolean()) {
            world.check(!script.hasPassed(limit, start), "Waited %s in vain for %s", limit, what);
            script.sleep(POLL);
        }
    }

    /** As the owners have it, without the delay of their views. */
    private GuardStatus status() {
        return held().stream()
                .map(member -> member.guard().status())
                .reduce(GuardStatus::plus)
                .orElse(GuardStatus.of(State.STARTING, null));
    }
}
