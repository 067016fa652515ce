package io.hapax.protocol;

import io.hapax.concurrent.StartQueue;
import io.hapax.protocol.TableState.Progress;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.function.BooleanSupplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Keeps the dictionaries up to date while another gateway writes the table, so that a take-over is quick. */
final class Standby {
    private static final Logger LOG = LoggerFactory.getLogger(Standby.class);

    /** A table that remembers forever has a checkpoint for every insert. */
    private static final Duration LEAST_INTERVAL = Duration.ofSeconds(1);

    /** Fewer failures in a row are not worth a log line. */
    private static final int FAILURES_BEFORE_WARNING = 5;

    private final TableContext context;
    private final Dictionaries dictionaries;
    private final Backoff backoff = new Backoff(LEAST_INTERVAL, Duration.ofSeconds(16));
    private volatile boolean behind;
    private volatile boolean warm;
    private long notBeforeNanos;
    private int failures;

    Standby(TableContext context, Dictionaries dictionaries) {
        this.context = context;
        this.dictionaries = dictionaries;
        this.notBeforeNanos = context.scheduler.nanos();
    }

    /** Reports a new checkpoint. Any thread may call this. */
    void noticeCheckpoint() {
        behind = true;
        context.coordinator.signal();
    }

    /** Whether it held all keys at its last try. Any thread may ask. */
    boolean isWarm() {
        return warm;
    }

    void stop() {
        warm = false;
    }

    /** For the coordinator's thread. A failure only makes the next take-over slower. */
    void follow(Progress progress, BooleanSupplier cancelled) {
        if ((warm && !behind) || context.scheduler.nanos() - notBeforeNanos < 0) {
            return;
        }
        Optional<StartQueue.Permit> permit = context.starts.enter(() -> false, cancelled);
        if (permit.isEmpty()) {
            return;
        }
        behind = false;
        try {
            context.store.sessions().chooseServer();
            List<Checkpoint.Segment> segments =
                    context.store.checkpoints().last().map(Checkpoint::segments).orElse(List.of());
            warm = dictionaries.load(segments, true, progress);
            failures = 0;
            backoff.reset();
        } catch (IOException | RuntimeException | OutOfMemoryError | InternalError failure) {
            warm = false;
            if (++failures == FAILURES_BEFORE_WARNING) {
                LOG.warn(
                        "Cannot follow the keys of {}, so a take-over would be slow: {}",
                        context.table,
                        failure.toString());
            }
        } finally {
            permit.get().close();
        }
        notBeforeNanos = context.scheduler.nanos() + backoff.next().toNanos();
    }
}
