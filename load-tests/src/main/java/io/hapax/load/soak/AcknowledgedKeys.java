package io.hapax.load.soak;

import io.hapax.testing.GatewayCalls;
import io.hapax.testing.Usage;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;

/** The clients' own record of what one table has acknowledged, and how the table has compared with it. Thread-safe. */
final class AcknowledgedKeys {
    private static final int NEW_KEYS = 10;
    private static final int REPEATED_KEYS = 10;

    /** Most repeated keys are this recent, so that they meet commits still in flight. */
    private static final int RECENT_KEYS = 60;

    private final GatewayCalls gateway;
    private final SoakTable soakTable;
    private final Set<Integer> acknowledged = ConcurrentHashMap.newKeySet();
    private final Set<Integer> lost = ConcurrentHashMap.newKeySet();
    private final Set<Integer> doubled = ConcurrentHashMap.newKeySet();
    private final AtomicInteger nextKey = new AtomicInteger();
    private final AtomicInteger requests = new AtomicInteger();
    private final AtomicInteger failures = new AtomicInteger();
    private final AtomicInteger readings = new AtomicInteger();

    /** The number of the latest request to have been acknowledged. */
    private final AtomicInteger served = new AtomicInteger();

    private volatile String lastFailure = "none";

    AcknowledgedKeys(GatewayCalls gateway, SoakTable soakTable) {
        this.gateway = gateway;
        this.soakTable = soakTable;
    }

    List<Integer> nextBatch(Random random) {
        int end = nextKey.addAndGet(NEW_KEYS);
        var keys = new ArrayList<>(Usage.range(end - NEW_KEYS, end));
        // Half of the batches repeat nothing, since the gateway has a faster path for those.
        if (random.nextBoolean()) {
            random.ints(REPEATED_KEYS, Math.max(0, end - RECENT_KEYS), end).forEach(keys::add);
            keys.add(random.nextInt(end));
        }
        return keys;
    }

    List<Integer> acknowledged() {
        return List.copyOf(acknowledged);
    }

    /** Returns whether the keys were acknowledged. */
    boolean send(List<Integer> keys, Random random) {
        int request = requests.incrementAndGet();
        try {
            var reply = gateway.insert(soakTable.table(), "JSONEachRow", soakTable.rows(keys, random));
            if (reply.status() == 200) {
                acknowledged.addAll(keys);
                served.accumulateAndGet(request, Math::max);
                return true;
            }
            lastFailure = reply.toString();
        } catch (UncheckedIOException unanswered) {
            lastFailure = unanswered.toString();
        }
        failures.incrementAndGet();
        return false;
    }

    /** Becomes true once a request sent after this call is acknowledged. */
    BooleanSupplier progress() {
        int sent = requests.get();
        return () -> served.get() > sent;
    }

    int failures() {
        return failures.get();
    }

    String describeLastFailure() {
        return soakTable.table() + " last failed with: " + lastFailure;
    }

    /** @throws UncheckedIOException if ClickHouse is down */
    void read() {
        var missing = new HashSet<>(acknowledged);
        var seen = new HashSet<Integer>();
        for (int key : soakTable.stored().get()) {
            missing.remove(key);
            if (!seen.add(key) && doubled.add(key)) {
                System.out.println(soakTable.table() + " has doubled key " + key);
            }
        }
        missing.stream()
                .filter(lost::add)
                .forEach(key -> System.out.println(soakTable.table() + " has lost key " + key));
        readings.incrementAndGet();
    }

    boolean isExact() {
        return lost.isEmpty() && doubled.isEmpty();
    }

    @Override
    public String toString() {
        return "%s: %d keys acknowledged in %d requests, of which %d failed; in %d readings: %d lost, %d doubled"
                .formatted(
                        soakTable.table(),
                        acknowledged.size(),
                        requests.get(),
                        failures.get(),
                        readings.get(),
                        lost.size(),
                        doubled.size());
    }
}
