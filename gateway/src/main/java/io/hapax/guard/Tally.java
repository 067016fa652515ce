package io.hapax.guard;

import java.util.concurrent.atomic.LongAdder;

/** What a guard has done since the gateway started. Thread-safe. */
final class Tally {
    final LongAdder received = new LongAdder();
    final LongAdder written = new LongAdder();
    final LongAdder duplicates = new LongAdder();
    final LongAdder queuedBytes = new LongAdder();
    final LongAdder fences = new LongAdder();
    final LongAdder catchUps = new LongAdder();
    final LongAdder rebuilds = new LongAdder();

    void add(Receipt receipt) {
        received.add(receipt.received());
        written.add(receipt.written());
        duplicates.add(receipt.duplicates());
    }

    GuardStatus.Activity snapshot() {
        return new GuardStatus.Activity(
                received.sum(),
                written.sum(),
                duplicates.sum(),
                queuedBytes.sum(),
                fences.sum(),
                catchUps.sum(),
                rebuilds.sum());
    }
}
