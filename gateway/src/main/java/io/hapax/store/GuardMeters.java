package io.hapax.store;

import io.hapax.guard.AuditTrail;
import io.hapax.guard.Guard;
import io.hapax.guard.GuardStatus;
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

    void observe(Guard guard) {
        count(
                guard,
                "rows.received",
                "Rows of acknowledged batches",
                now -> now.activity().received());
        count(guard, "rows.written", "Rows stored", now -> now.activity().written());
        count(
                guard,
                "rows.duplicate",
                "Rows whose key was known",
                now -> now.activity().duplicates());
        count(
                guard,
                "recoveries",
                "Take-overs, the first included",
                now -> now.activity().fences());
        count(
                guard,
                "catch.ups",
                "Reads of the table's new rows",
                now -> now.activity().catchUps());
        count(
                guard,
                "rebuilds",
                "Reads of the whole table",
                now -> now.activity().rebuilds());
        gauge(guard, "ready", "1 while inserts are served", now -> now.state() == GuardStatus.State.READY ? 1 : 0);
        gauge(guard, "keys", "Keys that count as stored", now -> now.contents().keys());
        gauge(
                guard,
                "index.bytes",
                "Size of the hash index",
                now -> now.contents().indexBytes());
        gauge(
                guard,
                "queued.bytes",
                "Rows awaiting an answer",
                now -> now.activity().queuedBytes());
        gauge(
                guard,
                "views.in.doubt",
                "Doubts awaiting a repair",
                now -> now.contents().doubts().size());
        gauge(
                guard,
                "unfinished.commits",
                "Commits that a view lacks",
                now -> now.contents().unfinishedCommits());
        gauge(
                guard,
                "stored.duplicates",
                "Duplicates from elsewhere",
                now -> now.contents().duplicateRows());
        if (guard.auditStatus().isPresent()) {
            countAudited(guard, "recorded", "Duplicate rows put in the audit table", AuditTrail.Status::recorded);
            countAudited(guard, "differing", "Those that differ from the stored row", AuditTrail.Status::differing);
            countAudited(guard, "skipped", "Duplicate rows that the audit left out", AuditTrail.Status::skipped);
        }
    }

    private void countAudited(Guard guard, String name, String help, ToDoubleFunction<AuditTrail.Status> value) {
        count(
                guard,
                "audit." + name,
                help,
                now -> value.applyAsDouble(guard.auditStatus().orElseThrow()));
    }

    private void count(Guard guard, String name, String help, ToDoubleFunction<GuardStatus> value) {
        meters.add(FunctionCounter.builder("hapax." + name, guard, it -> value.applyAsDouble(it.status()))
                .description(help)
                .tags(tags)
                .register(registry));
    }

    private void gauge(Guard guard, String name, String help, ToDoubleFunction<GuardStatus> value) {
        meters.add(Gauge.builder("hapax." + name, guard, it -> value.applyAsDouble(it.status()))
                .description(help)
                .tags(tags)
                .register(registry));
    }

    @Override
    public void close() {
        meters.forEach(registry::remove);
    }
}
