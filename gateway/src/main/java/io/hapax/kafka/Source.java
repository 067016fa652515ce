package io.hapax.kafka;

import io.hapax.api.GuardStatus;
import io.hapax.kafka.SourceStatus.Activity;
import io.hapax.kafka.SourceStatus.State;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs one revision of a source. Its thread measures the lag, and keeps a consumer in the group for as long as the source
 * may write. Secrets are read again for each new connection to Kafka. Thread-safe.
 */
final class Source implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Source.class);
    private static final Duration INTERVAL = Duration.ofSeconds(1);
    private static final Duration INTERVAL_WHILE_FAILING = Duration.ofSeconds(3);

    private final Services services;
    private final SourceSpec spec;
    private final AtomicReference<Activity> activity;
    private final ConsumerLoop.History history;
    private final StopSignal stop = new StopSignal();

    /** Changed only under the lock, so that none starts after {@link #close}. */
    private volatile @Nullable ConsumerLoop loop;

    private volatile KafkaAdmin.Lag lag = KafkaAdmin.Lag.UNKNOWN;
    private @Nullable KafkaAdmin admin;
    private @Nullable RecordAges ages;

    private record Health(State state, @Nullable String message) {}

    /** The activity and the history outlive the revision. */
    Source(Services services, SourceSpec spec, AtomicReference<Activity> activity, ConsumerLoop.History history) {
        this.history = history;
        this.services = services;
        this.spec = spec;
        this.activity = activity;
        StopSignal.spawn("hapax-source-" + spec.name(), this::supervise);
    }

    SourceStatus status() {
        Health now = health();
        return new SourceStatus(
                spec.name(),
                spec.definition(),
                spec.group(),
                now.state,
                now.message,
                lag.partitions(),
                Objects.requireNonNull(activity.get()));
    }

    private Health health() {
        Optional<ConsumerLoop> current = Optional.ofNullable(loop);
        return reasonToStayOut()
                .or(() -> current.flatMap(ConsumerLoop::gap).map(gap -> new Health(State.STOPPED, gap)))
                .or(() -> current.flatMap(ConsumerLoop::problem)
                        .or(() -> Optional.ofNullable(lag.problem()))
                        .map(problem -> new Health(State.RETRYING, problem)))
                .orElse(new Health(
                        current.filter(ConsumerLoop::hasJoined).isPresent() ? State.RUNNING : State.STARTING, null));
    }

    /** Why the source must not be in its group now. */
    private Optional<Health> reasonToStayOut() {
        if (spec.wanted() == SourceSpec.Wanted.PAUSED) {
            return Optional.of(new Health(State.PAUSED, lag.problem()));
        }
        try {
            TableName table = spec.definition().table();
            boolean starting = services.guardOf(table).status().state() == GuardStatus.State.STARTING;
            return services.runsSourcesOf(table)
                    ? Optional.empty()
                    : Optional.of(
                            starting
                                    ? new Health(State.STARTING, null)
                                    : new Health(State.STANDING_BY, "It runs in the gateway that owns " + table));

        } catch (IOException unguarded) {
            State state = unguarded instanceof SourceException ? State.STOPPED : State.STARTING;
            return Optional.of(new Health(state, unguarded.getMessage()));
        }
    }

    private void supervise() {
        State before = State.STARTING;
        while (!stop.isRaised()) {
            try {
                if (reasonToStayOut().isPresent()) {
                    leave();
                }
                measureLagAndJoin();
            } catch (IOException | RuntimeException failure) {
                lag = new KafkaAdmin.Lag(
                        List.of(), null, failure instanceof IOException ? failure.getMessage() : failure.toString());
                disconnect();
            }
            Health now = health();
            before = report(before, now);
            stop.await(now.state == State.RETRYING ? INTERVAL_WHILE_FAILING : INTERVAL);
        }
        disconnect();
    }

    /** A topic that is missing, or a partition without a leader, does not keep the source from the others. */
    private void measureLagAndJoin() throws IOException {
        if (admin == null || ages == null) {
            var properties = new ClientProperties(spec, services.options());
            admin = new KafkaAdmin(spec, properties);
            ages = new RecordAges(properties);
        }
        join();
        KafkaAdmin.Lag measured = admin.measureLag();
        lag = new KafkaAdmin.Lag(ages.addTo(measured.partitions()), measured.missing(), measured.offline());
    }

    private synchronized void join() throws IOException {
        ConsumerLoop last = loop;
        if ((last == null || last.hasLeft())
                && !stop.isRaised()
                && reasonToStayOut().isEmpty()) {
            var properties = new ClientProperties(spec, services.options());
            var writer = new RecordWriter(
                    services, spec, properties, more -> activity.accumulateAndGet(more, Activity::plus));
            loop = new ConsumerLoop(spec, properties, writer, history);
        }
    }

    private synchronized void leave() {
        ConsumerLoop last = loop;
        if (last != null) {
            last.stop();
            loop = null;
        }
    }

    private void disconnect() {
        if (admin != null && ages != null) {
            admin.close();
            ages.close();
        }
        admin = null;
        ages = null;
    }

    /** Logs a change between failing and running, and returns the state to compare with next time. */
    private State report(State before, Health now) {
        if (stop.isRaised() || now.state == before || now.state == State.STARTING) {
            return before;
        }
        if (now.state.isFailing()) {
            LOG.warn("The source {} is held up: {}", spec.name(), now.message);
        } else if (before.isFailing() && now.state == State.RUNNING) {
            LOG.info("The source {} runs again", spec.name());
        }
        return now.state;
    }

    /** Commits what is stored, and leaves the group. */
    @Override
    public void close() {
        stop.raise();
        leave();
    }
}
