package io.hapax.guard.simulation;

import io.hapax.guard.Audit;
import io.hapax.guard.Doubt;
import io.hapax.guard.GuardStatus;
import io.hapax.guard.GuardStatus.State;
import io.hapax.guard.Receipt;
import io.hapax.guard.Scheduler;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;

/** Checks what must hold once the faults have stopped. */
final class Aftermath {
    /** Faults that are under way take up to a quarter of a minute to play out. */
    private static final Duration RECOVERY = Duration.ofSeconds(60);

    /** A view that keeps throwing is given five minutes. */
    private static final Duration VIEW_RECOVERY = Duration.ofMinutes(6);

    private static final Duration POLL = Duration.ofSeconds(2);

    /** Two seconds are promised. */
    private static final Duration LEARNING = Duration.ofSeconds(2);

    private final World world;
    private final Scheduler script;
    private final Deployment deployment;
    private final ModelServer server;
    private final Scenario scenario;

    Aftermath(World world, Scheduler script, Deployment deployment) {
        this.world = world;
        this.script = script;
        this.deployment = deployment;
        this.server = deployment.server;
        this.scenario = world.scenario;
    }

    void check() {
        script.sleep(Duration.ofSeconds(scenario.faults().isEmpty() ? 1 : 9));
        within(RECOVERY, "every gateway to serve or stand by, with nobody's help", this::isAtRest);
        Gateway gateway = world.dice.pick(deployment.hosts).gateway().orElseThrow();
        within(RECOVERY, "the table to be taken over", () -> succeeds(gateway, List.of()));
        within(
                VIEW_RECOVERY,
                "the views to be completed or put in doubt",
                () -> status(gateway).contents().unfinishedCommits() == 0);
        within(RECOVERY, "a replay to succeed", () -> succeeds(gateway, deployment.clients.allKeys()));
        if (scenario.faults().isEmpty()) {
            checkNothingWasRead(gateway);
        }
        checkAudit(gateway);
        if (deployment.promises.mustAccountForViews()) {
            checkViews(gateway);
        }
        if (deployment.promises.mustReportLostRows()) {
            checkViewsAgreeUnlessInDoubt(gateway);
        }
        if (scenario.enforces()) {
            checkDirectRowIsLearnt(gateway);
        }
    }

    private boolean isAtRest() {
        return server.table != null
                && !server.table.isMutating()
                && deployment.hosts.stream()
                        .allMatch(host -> host.gateway()
                                .filter(gateway -> !gateway.closing
                                        && deployment
                                                .clients
                                                .waitingFor(gateway)
                                                .isEmpty()
                                        && List.of(State.READY, State.STANDING_BY)
                                                .contains(status(gateway).state()))
                                .isPresent());
    }

    /** The promises hold for these requests as for all: a key with a row is dropped, and one without is stored. */
    private boolean succeeds(Gateway gateway, List<Integer> keys) {
        // As after any statement, so that even a request without rows makes the gateway look.
        gateway.tellOfChange();
        CompletableFuture<Receipt> answer = deployment.clients.send(gateway, keys);
        script.await(answer, RECOVERY);
        world.check(answer.isDone(), "A request was never answered");
        return !answer.isCompletedExceptionally();
    }

    private void checkNothingWasRead(Gateway gateway) {
        GuardStatus.Activity activity = status(gateway).activity();
        world.check(
                activity.fences() == 1 && activity.rebuilds() == 1 && (scenario.ttl() || activity.catchUps() == 0),
                "An undisturbed guard should read its table once, to adopt it: %s",
                activity);
    }

    private void checkAudit(Gateway gateway) {
        Audit audit;
        try {
            audit = gateway.guard.verify();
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

    private void checkViews(Gateway gateway) {
        checkViewsAgreeUnlessInDoubt(gateway);
        within(RECOVERY, "every doubt to be repaired", () -> {
            status(gateway).contents().doubts().forEach(doubt -> deployment.operator.repair(gateway, doubt));
            return status(gateway).contents().doubts().isEmpty();
        });
        checkViewsAgreeUnlessInDoubt(gateway);
    }

    private void checkViewsAgreeUnlessInDoubt(Gateway gateway) {
        List<Doubt> doubts = status(gateway).contents().doubts();
        world.check(doubts.stream().allMatch(doubt -> doubt.rows() > 0), "A doubt is about no rows: %s", doubts);
        long sum = ModelView.sumOf(server.table.visibleRows().map(StoredRow::row));
        for (ModelView view : server.table.views) {
            world.check(
                    view.sum == sum
                            || doubts.stream().anyMatch(doubt -> doubt.view().equals(view.definition.name())),
                    "View %s differs from its table, and no doubt says so",
                    view.definition.name());
        }
    }

    private void checkDirectRowIsLearnt(Gateway gateway) {
        int key = Clients.MAX_KEYS - 1;
        deployment.promises.tableChanged();
        deployment.changes.insert("0", List.of(deployment.clients.row(key, Row.Flaw.NONE)));
        script.sleep(LEARNING);
        CompletableFuture<Receipt> answer = deployment.clients.send(gateway, List.of(key));
        script.await(answer);
        world.check(answer.join().written() == 0, "A direct insert went unnoticed for %s", LEARNING);
    }

    private void within(Duration limit, String what, BooleanSupplier done) {
        long start = script.nanos();
        while (!done.getAsBoolean()) {
            world.check(!script.hasPassed(limit, start), "Waited %s in vain for %s", limit, what);
            script.sleep(POLL);
        }
    }

    private static GuardStatus status(Gateway gateway) {
        return gateway.guard.status();
    }
}
