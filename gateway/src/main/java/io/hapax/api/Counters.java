package io.hapax.api;

import java.time.InstantSource;
import java.util.concurrent.atomic.LongAdder;

/** What a guard has done since the gateway started. Thread-safe. */
public final class Counters {
    final LongAdder received = new LongAdder();
    final LongAdder written = new LongAdder();
    final LongAdder removed = new LongAdder();
    final LongAdder duplicates = new LongAdder();
    public final LongAdder queuedBytes = new LongAdder();
    public final LongAdder fences = new LongAdder();
    public final LongAdder catchUps = new LongAdder();
    public final LongAdder rebuilds = new LongAdder();
    public final InsertFailures failures = new InsertFailures(InstantSource.system());

    public void add(InsertResult result) {
        received.add(result.received());
        written.add(result.written());
        duplicates.add(result.duplicates());
        removed.add(result.removed());
    }

    public GuardStatus.Activity snapshot() {
        return new GuardStatus.Activity(
                received.sum(),
                written.sum(),
                duplicates.sum(),
                removed.sum(),
                failures.total(),
                queuedBytes.sum(),
                fences.sum(),
                catchUps.sum(),
                rebuilds.sum());
    }
}
