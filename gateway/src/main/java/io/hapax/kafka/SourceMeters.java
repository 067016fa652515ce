package io.hapax.kafka;

import io.hapax.kafka.SourceStatus.State;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import java.util.function.ToDoubleFunction;
import org.jspecify.annotations.Nullable;

/** One source's metrics. Closing removes them from the registry. */
final class SourceMeters implements AutoCloseable {
    private final MeterRegistry registry;
    private final String source;
    private final Supplier<SourceStatus> status;
    private final List<Meter> meters = new ArrayList<>();

    SourceMeters(MeterRegistry registry, String source, Supplier<SourceStatus> status) {
        this.registry = registry;
        this.source = source;
        this.status = status;
        gauge("lag", "Offsets that are not yet stored; NaN while Kafka cannot be asked", now -> orNaN(now.lag()));
        gauge("lag.seconds", "The age of the oldest record that is not yet stored", now -> orNaN(now.lagSeconds()));
        gauge("failing", "1 while it is retrying or stopped", now -> now.state().isFailing() ? 1 : 0);
        gauge("paused", "1 while it is paused", now -> now.state() == State.PAUSED ? 1 : 0);
        count(
                "records",
                "Records stored, skipped or rejected",
                now -> now.activity().records());
        count("skipped", "Tombstones and empty records", now -> now.activity().skipped());
        count(
                "rejected",
                "Records sent to the dead-letter table",
                now -> now.activity().rejected());
    }

    private static double orNaN(@Nullable Long value) {
        return value == null ? Double.NaN : value.doubleValue();
    }

    private void gauge(String name, String help, ToDoubleFunction<SourceStatus> value) {
        meters.add(Gauge.builder("hapax.source." + name, status, it -> value.applyAsDouble(it.get()))
                .description(help)
                .tag("source", source)
                .register(registry));
    }

    private void count(String name, String help, ToDoubleFunction<SourceStatus> value) {
        meters.add(FunctionCounter.builder("hapax.source." + name, status, it -> value.applyAsDouble(it.get()))
                .description(help)
                .tag("source", source)
                .register(registry));
    }

    @Override
    public void close() {
        meters.forEach(registry::remove);
    }
}
