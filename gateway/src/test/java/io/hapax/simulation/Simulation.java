package io.hapax.simulation;

import java.io.OutputStream;
import java.io.PrintStream;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.function.BiFunction;
import org.apache.commons.io.FileUtils;

/**
 * One run: clients insert while faults strike, {@link Promises} checks each step, then the faults stop and {@link
 * Aftermath} checks the recovery. The same seed always gives the same run.
 */
final class Simulation {
    private static final int MAX_REQUESTS = 40;

    /** @param trace empty unless it was asked for */
    record Result(Scenario scenario, Optional<Throwable> failure, List<String> trace) {
        boolean brokePromise() {
            return failure.isPresent();
        }
    }

    private final World world;
    private final Dice dice;
    private final Deployment deployment;
    private final Mischief mischief;
    private final Timeline.Program script;

    private Simulation(World world, Path directory) {
        this.world = world;
        this.dice = world.dice;
        this.deployment = new Deployment(world, directory);
        this.mischief = new Mischief(world, deployment);
        this.script = world.timeline.new Program();
    }

    /** Gives the run's failure, if it has one. */
    static Optional<Throwable> play(World world, Path directory) {
        var simulation = new Simulation(world, directory);
        return world.timeline.run(simulation.script, simulation::play, simulation::betweenSteps);
    }

    static Result run(World world, Path scratch, BiFunction<World, Path, Optional<Throwable>> play) {
        Path directory = scratch.resolve("run");
        PrintStream log = System.err;
        System.setErr(new GuardLog(world, log));
        try {
            return new Result(world.scenario, play.apply(world, directory), world.timeline.trace());
        } finally {
            System.setErr(log);
            FileUtils.deleteQuietly(directory.toFile());
        }
    }

    private void play() {
        for (int part = dice.below(3); part > 0; part--) {
            TableChanges changes = deployment.changesOn(dice.pick(deployment.sites()));
            changes.insert("0", changes.someRows(2));
        }
        deployment.promises.guardingBegins();
        deployment.fleet.start();
        List<Host> hosts = deployment.fleet.hosts;
        for (int left = dice.between(5, MAX_REQUESTS); left > 0; left--) {
            script.sleep(dice.upToMillis(dice.oneOf(1, 5, 5, 20, 20, 100, 1_000, 4_000)));
            Host host = dice.chance(0.4) ? hosts.get(0) : dice.pick(hosts);
            host.gateway().ifPresent(deployment.clients::sendSomething);
        }
        script.sleep(dice.upToMillis(100));
        world.timeline.note("the faults stop");
        world.healed = true;
        new Aftermath(world, script, deployment).check();
    }

    private void betweenSteps() {
        deployment.promises.observe();
        deployment.sites().forEach(site -> site.work(world));
        if (!deployment.fleet.hosts.isEmpty()) {
            mischief.perhapsStrike();
        }
    }

    /** Keeps the guards' log off the console. A guard that survives an unexpected exception has still failed. */
    private static final class GuardLog extends PrintStream {
        private final World world;
        private final PrintStream console;

        GuardLog(World world, PrintStream console) {
            super(OutputStream.nullOutputStream());
            this.world = world;
            this.console = console;
        }

        @Override
        public void println(String line) {
            if (!Timeline.ownsCurrentThread()) {
                console.println(line);
            }
        }

        /** The first line of a stack trace. */
        @Override
        public void println(Object line) {
            if (Timeline.ownsCurrentThread() && line instanceof Throwable unexpected) {
                world.timeline.fail(unexpected);
            } else {
                println(String.valueOf(line));
            }
        }
    }
}
