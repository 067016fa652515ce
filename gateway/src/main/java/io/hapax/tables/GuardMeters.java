package io.hapax.tables;

import io.hapax.api.AuditTrail;
import io.hapax.api.GuardStatus;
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
import java.util.Objects;
import java.util.function.Supplier;
import java.util.function.ToDoubleFunction;
import java.util.stream.LongStream;

/** One guard's metrics, which go when it does. */
final class GuardMeters implements AutoCloseable {
    private static final Duration[] LATENCY_BUCKETS = LongStream.of(2, 5, 10, 25, 50, 100, 250, 1000, 5000, 30_000)
            .mapToObj(Duration::ofMillis)
            .toArray(Duration[]::new);

    final Timer commits;
    private final MeterRegistry registry;
    private final Tags tags;
    private final List<Meter> meters = new ArrayList<>();
    /** The registry holds what it measures only weakly. */
    @SuppressWarnings("UnusedVariable")
    private List<Object> observed = List.of();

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

    /** Counts are of this gateway's own work, so that they add up over gateways. */
    void observe(GuardedTable table) {
        Supplier<GuardStatus> own = () -> table.guards().stream()
                .map(TableWriter::status)
                .reduce(GuardStatus::plus)
                .orElseThrow();
        Supplier<GuardStatus> whole = table.guard()::status;
        observed = List.of(own, whole);
        meters.add(Gauge.builder(
                        "hapax.leases",
                        () -> table.leases().stream().filter(Lease::isHeld).count())
                .description("How many of the table's shards this gateway owns; 1 for a whole table")
                .tags(tags)
                .register(registry));
        count(
                own,
                "rows.received",
                "Rows of acknowledged batches",
                now -> now.activity().received());
        count(own, "rows.written", "Rows stored", now -> now.activity().written());
        count(
                own,
                "rows.duplicate",
                "Rows whose key was known",
                now -> now.activity().duplicates());
        count(
                own,
                "recoveries",
                "Take-overs, the first included",
                now -> now.activity().fences());
        count(
                own,
                "catch.ups",
                "Reads of the table's new rows",
                now -> now.activity().catchUps());
        count(
                own,
                "rows.removed",
                "Rows refused because a view may still count their removed row",
                now -> now.activity().removed());
        count(own, "rebuilds", "Reads of the whole table", now -> now.activity().rebuilds());
        gauge(whole, "ready", "1 while inserts are served", now -> now.state() == GuardStatus.State.READY ? 1 : 0);
        gauge(own, "keys", "Keys that count as stored", now -> now.contents().keys());
        gauge(
                own,
                "index.bytes",
                "Size of the hash index",
                now -> now.contents().indexBytes());
        gauge(
                own,
                "queued.bytes",
                "Rows awaiting an answer",
                now -> now.activity().queuedBytes());
        gauge(
                own,
                "views.in.doubt",
                "Doubts awaiting a repair",
                now -> now.contents().doubts().size());
        gauge(
                own,
                "unfinished.commits",
                "Commits that a view lacks",
                now -> now.contents().unfinishedCommits());
        gauge(
                own,
                "stored.duplicates",
                "Duplicates from elsewhere",
                now -> now.contents().duplicateRows());
        if (own.get().audit() != null) {
            countAudited(own, "recorded", "Duplicate rows put in the audit table", AuditTrail.Status::recorded);
            countAudited(own, "differing", "Those that differ from the stored row", AuditTrail.Status::differing);
            countAudited(own, "skipped", "Duplicate rows that the audit left out", AuditTrail.Status::skipped);
        }
    }

    private void countAudited(
            Supplier<GuardStatus> own, String name, String help, ToDoubleFunction<AuditTrail.Status> value) {
        count(own, "audit." + name, help, now -> value.applyAsDouble(Objects.requireNonNull(now.audit())));
    }

    private void count(Supplier<GuardStatus> own, String name, String help, ToDoubleFunction<GuardStatus> value) {
        meters.add(FunctionCounter.builder("hapax." + name, own, it -> value.applyAsDouble(it.get()))
                .description(help)
                .tags(tags)
                .register(registry));
    }

    private void gauge(Supplier<GuardStatus> own, String name, String help, ToDoubleFunction<GuardStatus> value) {
        meters.add(Gauge.builder("hapax." + name, own, it -> value.applyAsDouble(it.get()))
                .description(help)
                .tags(tags)
                .register(registry));
    }

    @Override
    public void close() {
        meters.forEach(registry::remove);
    }
}
