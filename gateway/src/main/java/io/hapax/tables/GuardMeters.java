package io.hapax.tables;

import static java.util.Objects.requireNonNull;

import io.hapax.api.AuditTrail;
import io.hapax.api.GuardStatus;
import io.hapax.api.GuardStatus.Activity;
import io.hapax.api.GuardStatus.Contents;
import io.hapax.cluster.Lease;
import io.hapax.protocol.TableWriter;
import io.hapax.sql.TableName;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.Timer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import java.util.function.ToDoubleFunction;
import java.util.stream.LongStream;

/** One guard's metrics. Counts cover only this gateway's work, so that they can be summed over gateways. */
final class GuardMeters implements AutoCloseable {
    private static final Duration[] LATENCY_BUCKETS = LongStream.of(2, 5, 10, 25, 50, 100, 250, 1000, 5000, 30_000)
            .mapToObj(Duration::ofMillis)
            .toArray(Duration[]::new);

    final Timer commits;
    private final MeterRegistry registry;
    private final Tags tags;
    private final List<Meter> meters = new ArrayList<>();
    private volatile List<? extends TableWriter<?>> writers = List.of();

    GuardMeters(MeterRegistry registry, TableName table) {
        this.registry = registry;
        this.tags = Tags.of("table", table.toString());
        this.commits = Timer.builder("hapax.commit")
                .description("Time from sending an INSERT to ClickHouse's answer")
                .serviceLevelObjectives(LATENCY_BUCKETS)
                .tags(tags)
                .register(registry);
        meters.add(commits);
    }

    void observe(GuardedTable table) {
        writers = table.writers();
        gauge(
                "leases",
                "Shards of the table that this gateway owns; 1 for an unsharded table",
                () -> table.leases().stream().filter(Lease::isHeld).count());
        gauge(
                "ready",
                "1 while inserts are served",
                () -> table.guard().status().state() == GuardStatus.State.READY ? 1 : 0);
        gauge(
                "queued.bytes",
                "Bytes of rows that await a reply",
                () -> status().activity().queuedBytes());
        activity("rows.received", "Rows of acknowledged batches", Activity::received);
        activity("rows.written", "Rows stored", Activity::written);
        activity("rows.duplicate", "Rows whose key was known", Activity::duplicates);
        activity("rows.removed", "Rows refused because a view may still count their deleted row", Activity::removed);
        activity("inserts.failed", "HTTP inserts that ended in an error", Activity::failedInserts);
        activity("recoveries", "Fences: one for each take-over, and one after each unknown outcome", Activity::fences);
        activity("catch.ups", "Reads of the table's new parts", Activity::catchUps);
        activity("rebuilds", "Rescans of the whole table", Activity::rebuilds);
        contents("keys", "Known keys", Contents::keys);
        contents("index.bytes", "Size of the hash index", Contents::indexBytes);
        contents(
                "views.in.doubt",
                "Doubts that await a repair",
                now -> now.doubts().size());
        contents("unfinished.commits", "Requests whose rows a failing view still lacks", Contents::unfinishedCommits);
        contents("stored.duplicates", "Duplicate rows in the table", Contents::duplicateRows);
        if (status().audit() != null) {
            audit("audit.recorded", "Duplicates recorded in the audit table", AuditTrail.Status::recorded);
            audit("audit.differing", "Duplicates that differ from the stored row", AuditTrail.Status::differing);
            audit("audit.skipped", "Duplicates that could not be recorded", AuditTrail.Status::skipped);
        }
    }

    private GuardStatus status() {
        return writers.stream()
                .map(TableWriter::status)
                .reduce(GuardStatus::plus)
                .orElseThrow();
    }

    private void activity(String name, String help, ToDoubleFunction<Activity> value) {
        counter(name, help, self -> value.applyAsDouble(self.status().activity()));
    }

    private void audit(String name, String help, ToDoubleFunction<AuditTrail.Status> value) {
        counter(
                name,
                help,
                self -> value.applyAsDouble(requireNonNull(self.status().audit())));
    }

    private void contents(String name, String help, ToDoubleFunction<Contents> value) {
        gauge(name, help, () -> value.applyAsDouble(status().contents()));
    }

    private void counter(String name, String help, ToDoubleFunction<GuardMeters> value) {
        meters.add(FunctionCounter.builder("hapax." + name, this, value)
                .description(help)
                .tags(tags)
                .register(registry));
    }

    private void gauge(String name, String help, Supplier<Number> value) {
        meters.add(Gauge.builder("hapax." + name, value)
                .description(help)
                .tags(tags)
                .register(registry));
    }

    @Override
    public void close() {
        meters.forEach(registry::remove);
    }
}
