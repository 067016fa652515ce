package io.hapax.parts;

import com.fasterxml.jackson.annotation.JsonSetter;
import com.fasterxml.jackson.annotation.Nulls;

/**
 * ClickHouse's time and uptime, in whole seconds.
 *
 * @param replica the replica that they were read from; empty for a table that is not replicated
 */
public record ServerClock(
        long time,
        long uptime,
        @JsonSetter(nulls = Nulls.AS_EMPTY) String replica) {
    public ServerClock(long time, long uptime) {
        this(time, uptime, "");
    }

    /**
     * Whether this is not the process that the earlier clock was read from. Both figures are rounded, so the start that
     * they imply wanders by a second.
     */
    public boolean restartedSince(ServerClock earlier) {
        return !replica.equals(earlier.replica)
                || uptime < earlier.uptime
                || Math.abs((time - uptime) - (earlier.time - earlier.uptime)) > 1;
    }
}
