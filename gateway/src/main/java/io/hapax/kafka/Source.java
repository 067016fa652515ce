package io.hapax.kafka;

import io.hapax.api.GuardStatus;
import io.hapax.kafka.SourceStatus.Activity;
import io.hapax.kafka.SourceStatus.Partition;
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
    private final StopSignal stop = new StopSignal();

    /** Changed only under the lock, so that none starts after {@link #close}. */
    private volatile @Nullable ConsumerLoop consumption;

    private volatile Survey survey = new Survey(List.of(), null);
    private @Nullable KafkaAdmin cluster;

    private record Survey(
            List<Partition> partitions, @Nullable String problem) {}

    private record Condition(State state, @Nullable String message) {}

    /** @param activity outlives the revision */
    Source(Services services, SourceSpec spec, AtomicReference<Activity> activity) {
        this.services = services;
        this.spec = spec;
        this.activity = activity;
        StopSignal.spawn("hapax-source-" + spec.name(), this::supervise);
    }

    SourceStatus status() {
        Condition now = condition();
        return new SourceStatus(
                spec.name(),
                spec.definition(),
                spec.group(),
                now.state,
                now.message,
                survey.partitions,
                Objects.requireNonNull(activity.get()));
    }

    private Condition condition() {
        Optional<ConsumerLoop> current = Optional.ofNullable(consumption);
        return obstacle()
                .or(() -> current.flatMap(ConsumerLoop::gap).map(gap -> new Condition(State.STOPPED, gap)))
                .or(() -> current.flatMap(ConsumerLoop::problem)
                        .or(() -> Optional.ofNullable(survey.problem))
                        .map(problem -> new Condition(State.RETRYING, problem)))
                .orElse(new Condition(
                        current.filter(ConsumerLoop::hasJoined).isPresent() ? State.RUNNING : State.STARTING, null));
    }

    /** Why the source must not be in its group now. */
    private Optional<Condition> obstacle() {
        if (spec.wanted() == SourceSpec.Wanted.PAUSED) {
            return Optional.of(new Condition(State.PAUSED, survey.problem));
        }
        try {
            TableName table = spec.definition().table();
            boolean starting = services.guardOf(table).status().state() == GuardStatus.State.STARTING;
            return services.runsSourcesOf(table)
                    ? Optional.empty()
                    : Optional.of(
                            starting
                                    ? new Condition(State.STARTING, null)
                                    : new Condition(State.STANDING_BY, "It runs in the gateway that owns " + table));

        } catch (IOException unguarded) {
            State state = unguarded instanceof SourceException ? State.STOPPED : State.STARTING;
            return Optional.of(new Condition(state, unguarded.getMessage()));
        }
    }

    private void supervise() {
        State before = State.STARTING;
        while (!stop.isGiven()) {
            try {
                if (obstacle().isPresent()) {
                    leave();
                }
                surveyAndJoin();
            } catch (IOException | RuntimeException failure) {
                survey = new Survey(
                        List.of(), failure instanceof IOException ? failure.getMessage() : failure.toString());
                disconnect();
            }
            Condition now = condition();
            before = report(before, now);
            stop.await(now.state == State.RETRYING ? INTERVAL_WHILE_FAILING : INTERVAL);
        }
        disconnect();
    }

    private void surveyAndJoin() throws IOException {
        if (cluster == null) {
            cluster = new KafkaAdmin(spec, new ClientProperties(spec, services.options()));
        }
        survey = new Survey(cluster.survey(), null);
        join();
    }

    private synchronized void join() throws SourceException {
        ConsumerLoop last = consumption;
        boolean vacant = last == null || (last.hasEnded() && last.gap().isEmpty());
        if (vacant && !stop.isGiven() && obstacle().isEmpty()) {
            var delivery = new RecordWriter(services, spec, more -> activity.accumulateAndGet(more, Activity::plus));
            consumption = new ConsumerLoop(spec, new ClientProperties(spec, services.options()), delivery);
        }
    }

    private synchronized void leave() {
        ConsumerLoop last = consumption;
        if (last != null) {
            last.stop();
            consumption = null;
        }
    }

    private void disconnect() {
        if (cluster != null) {
            cluster.close();
            cluster = null;
        }
    }

    /** Logs a change between failing and running, and returns the state to compare with next time. */
    private State report(State before, Condition now) {
        if (stop.isGiven() || now.state == before || now.state == State.STARTING) {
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
        stop.give();
        leave();
    }
}
