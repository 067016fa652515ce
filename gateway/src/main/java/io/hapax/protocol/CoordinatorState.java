package io.hapax.protocol;

import io.hapax.api.GuardStatus;
import io.hapax.api.GuardStatus.State;
import io.hapax.concurrent.Scheduler;
import io.hapax.sql.TableName;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * The phase that a {@link TableCoordinator} is in, and the status that operators see of it.
 *
 * <pre>
 * STANDBY    → RECOVERING  the lease makes this gateway the owner
 * RECOVERING → SERVING     earlier writers are fenced, and the keys have caught up with the table
 * RECOVERING → FAILED      that failed, and requests get the reason
 * SERVING    → RECOVERING  a write went unanswered, a session is lost, or two snapshots in a row have failed
 * FAILED     → RECOVERING  a retry is due
 * any        → STANDBY     the lease has gone to another gateway
 * any        → CLOSED      the guard is closed, which is final
 * </pre>
 *
 * Only the coordinator's thread changes it. Any thread may read it.
 */
final class CoordinatorState {
    /** A coordinator that has shown no progress for this long is reported as unavailable. */
    private static final Duration STALL_TIMEOUT = Duration.ofSeconds(30);

    enum Phase {
        STANDBY,
        RECOVERING,
        SERVING,
        FAILED,
        CLOSED;

        boolean mayBecome(Phase next) {
            return switch (next) {
                case STANDBY, CLOSED -> this != CLOSED;
                case RECOVERING -> this == STANDBY || this == SERVING || this == FAILED;
                case SERVING, FAILED -> this == RECOVERING;
            };
        }
    }

    record Status(State state, @Nullable String message, GuardStatus.@Nullable Progress progress) {}

    private final TableName table;
    private final Scheduler scheduler;
    private volatile Phase phase = Phase.STANDBY;
    private volatile Status status = new Status(State.STARTING, null, null);
    private volatile long progressNanos;

    CoordinatorState(TableName table, Scheduler scheduler) {
        this.table = table;
        this.scheduler = scheduler;
        this.progressNanos = scheduler.nanos();
    }

    Phase phase() {
        return phase;
    }

    Status status() {
        Status shown = status;
        return shown.state == State.READY && scheduler.hasPassed(STALL_TIMEOUT, progressNanos)
                ? new Status(State.UNAVAILABLE, "A statement about " + table + " has not ended", null)
                : shown;
    }

    void moveTo(Phase next, State shown, @Nullable String message) {
        if (!phase.mayBecome(next)) {
            throw new IllegalStateException("The coordinator of " + table + " cannot go from " + phase + " to " + next);
        }
        phase = next;
        status = new Status(shown, message, null);
    }

    /** The last status stays up meanwhile, so that a quick recovery goes unnoticed and a failure's reason can be read. */
    void beginRecovery() {
        moveTo(Phase.RECOVERING, phase == Phase.STANDBY ? State.STARTING : status.state, status.message);
    }

    void progressed() {
        progressNanos = scheduler.nanos();
    }

    void reading(long rowsRead, long rowsExpected) {
        progressed();
        status = new Status(State.READING, status.message, new GuardStatus.Progress(rowsRead, rowsExpected));
    }
}
