package io.hapax.load.benchmark;

import io.hapax.load.rig.Cpu;
import io.hapax.load.traffic.Outcome;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * What some inserts took. CPU is counted until the processes are idle again, so it includes the merges that follow.
 *
 * @param serviceNanos for each row, of whatever stands in front of ClickHouse
 */
record Cost(long rows, double rowsPerSecond, double engineNanos, double serviceNanos) {
    /** @param inserts sends the rows, and returns their number and how long they took */
    static Cost of(Cpu engine, Cpu service, Callable<Outcome> inserts) throws Exception {
        long engineBefore = engine.nanosWhenIdle();
        long serviceBefore = service.nanos();
        Outcome outcome = inserts.call();
        double rows = (double) outcome.rows();
        return new Cost(
                outcome.rows(),
                outcome.rowsPerSecond(),
                (double) (engine.nanosWhenIdle() - engineBefore) / rows,
                (double) (service.nanos() - serviceBefore) / rows);
    }

    /** The rate is that of the second part, once the JVM has compiled what these rows need. The CPU is that of both. */
    static Outcome warmUpAndSend(List<Sender> clients, int requests) throws Exception {
        long warmUp = send(clients, requests / 2).rows();
        Outcome timed = send(clients, requests);
        long rows = warmUp + timed.rows();
        return Outcome.of(rows, timed.elapsed().multipliedBy(rows).dividedBy(timed.rows()));
    }

    /** Runs each sender on a thread of its own, until they have made so many requests together. */
    static Outcome send(List<Sender> clients, int requests) throws Exception {
        var left = new AtomicInteger(requests);
        var tasks = new ArrayList<Callable<Long>>();
        for (Sender client : clients) {
            tasks.add(() -> {
                long rows = 0;
                while (left.getAndDecrement() > 0) {
                    rows += client.send();
                }
                return rows;
            });
        }
        ExecutorService threads = Executors.newFixedThreadPool(clients.size());
        try {
            long began = System.nanoTime();
            long rows = 0;
            for (Future<Long> sent : threads.invokeAll(tasks)) {
                rows += sent.get();
            }
            return Outcome.of(rows, Duration.ofNanos(System.nanoTime() - began));
        } finally {
            threads.shutdown();
        }
    }
}
