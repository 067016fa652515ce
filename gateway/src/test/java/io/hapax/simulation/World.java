package io.hapax.simulation;

import com.google.errorprone.annotations.FormatMethod;
import java.time.Duration;
import java.util.Set;
import java.util.function.Function;

/** What all parts of one run share. Whoever holds the timeline's baton may use it. */
final class World {
    private static final long FIRST_SECOND = 1_000_000;

    final Dice dice;
    final Timeline timeline;
    final Scenario scenario;
    final Set<Safeguard> off;

    /** Once set, no new fault strikes. */
    boolean healed;

    boolean merging = true;

    World(long seed, Setting setting, Set<Safeguard> off, boolean tracing) {
        this(seed, dice -> Scenario.draw(setting, dice), off, tracing);
    }

    World(long seed, Function<Dice, Scenario> plan, Set<Safeguard> off, boolean tracing) {
        this.off = off;
        dice = new Dice(seed);
        timeline = new Timeline(dice, tracing);
        scenario = plan.apply(dice);
    }

    boolean keeps(Safeguard safeguard) {
        return !off.contains(safeguard);
    }

    boolean strikes(Fault fault, double probability) {
        boolean strikes = !healed && scenario.faults().contains(fault) && dice.chance(probability);
        if (strikes) {
            timeline.note("fault: %s", fault);
        }
        return strikes;
    }

    /** ClickHouse's {@code now()}. */
    long seconds() {
        return FIRST_SECOND + Duration.ofNanos(timeline.nanos()).toSeconds();
    }

    /** Runs the action after the time that one piece of work takes. */
    void soon(Runnable action) {
        timeline.after(dice.upToMillis(strikes(Fault.SLOW_CALL, 0.02) ? 6_000 : 3), action);
    }

    @FormatMethod
    void check(boolean promise, String complaint, Object... arguments) {
        if (!promise) {
            timeline.fail(new AssertionError(complaint.formatted(arguments)));
        }
    }
}
