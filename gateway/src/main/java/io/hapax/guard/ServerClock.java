package io.hapax.guard;

/** ClickHouse's time and uptime, in whole seconds. */
public record ServerClock(long time, long uptime) {
    /** Both figures are rounded, so the start that they imply wanders by a second. */
    boolean restartedSince(ServerClock earlier) {
        return uptime < earlier.uptime || Math.abs((time - uptime) - (earlier.time - earlier.uptime)) > 1;
    }
}
