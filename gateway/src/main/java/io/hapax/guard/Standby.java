package io.hapax.guard;

import java.io.IOException;
import java.time.Duration;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What a guard does while another gateway writes its table: as the heir, it keeps its {@link Reserve} up to date. */
final class Standby {
    private static final Logger LOG = LoggerFactory.getLogger(Standby.class);

    /** A table that remembers forever has a checkpoint for every insert. */
    private static final Duration LEAST_INTERVAL = Duration.ofSeconds(1);

    private final GuardContext guard;
    private final Reserve reserve;
    private volatile boolean behind;
    private volatile boolean warm;
    private long followedNanos;

    Standby(GuardContext guard, Reserve reserve) {
        this.guard = guard;
        this.reserve = reserve;
        this.followedNanos = guard.scheduler().nanos() - LEAST_INTERVAL.toNanos();
    }

    /** Reports a new checkpoint. Any thread may. */
    void noticeCheckpoint() {
        behind = true;
        guard.keeper().ring();
    }

    /** Whether it held the whole dictionary at its last try. Any thread may ask. */
    boolean isWarm() {
        return warm;
    }

    /** Keeper's thread only. A failure only makes the next take-over slower. */
    void serveAs(Role role, CatchUp.Progress progress) {
        try {
            if (role != Role.HEIR) {
                warm = false;
                if (role == Role.BYSTANDER) {
                    reserve.close();
                }
            } else if ((behind || !warm) && guard.scheduler().hasPassed(LEAST_INTERVAL, followedNanos)) {
                behind = false;
                followedNanos = guard.scheduler().nanos();
                Store store = guard.store();
                store.sessions().chooseServer();
                warm = reserve.follow(
                        store.archive()
                                .lastCheckpoint()
                                .map(Checkpoint::lineage)
                                .orElse(Lineage.NONE),
                        progress);
            }
        } catch (IOException | RuntimeException | OutOfMemoryError | InternalError failure) {
            warm = false;
            LOG.debug("Cannot follow the keys of {}: {}", guard.table(), failure.toString());
        }
    }
}
