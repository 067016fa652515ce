package io.hapax.simulation;

import com.google.errorprone.annotations.FormatMethod;
import io.hapax.concurrent.Scheduler;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;

/**
 * Virtual time, and the order of all that happens in it. Simulated threads are real ones that pass a baton, so only one
 * runs at a time. Events never block, and run on whichever thread is about to wait, which saves most thread switches.
 */
final class Timeline {
    private static final String THREAD_NAME = "simulated";
    private static final int MAX_STEPS = 200_000;
    private static final Executor THREADS = Executors.newCachedThreadPool(task -> {
        var thread = new Thread(task, THREAD_NAME);
        thread.setDaemon(true);
        return thread;
    });

    private record Event(long nanos, long order, Runnable action) {}

    /** Unwinds the threads of a killed process. The guard catches no such error. */
    private static final class Killed extends Error {
        Killed() {
            super(null, null, false, false);
        }
    }

    private static final class Fiber {
        final Program process;
        final Semaphore baton = new Semaphore(0);
        Runnable unstarted;
        CompletableFuture<?> awaited = new CompletableFuture<>();
        long deadline;

        Fiber(Program process) {
            this.process = process;
        }
    }

    private final Dice dice;
    private final Queue<Event> events =
            new PriorityQueue<>(Comparator.comparingLong(Event::nanos).thenComparingLong(Event::order));
    private final List<Fiber> waiting = new ArrayList<>();
    private final Semaphore finished = new Semaphore(0);
    private final List<String> trace = new ArrayList<>();
    private final boolean tracing;
    private Runnable betweenSteps = () -> {};
    private Fiber running;
    private long nanos;
    private long ticks;
    private int steps;
    private boolean over;
    private Throwable failure;

    Timeline(Dice dice, boolean tracing) {
        this.dice = dice;
        this.tracing = tracing;
    }

    static boolean ownsCurrentThread() {
        return Thread.currentThread().getName().equals(THREAD_NAME);
    }

    /** Runs until the script has ended or something has failed, and every thread is unwound. */
    Optional<Throwable> run(Program process, Runnable script, Runnable betweenSteps) {
        this.betweenSteps = betweenSteps;
        process.spawn(() -> {
            script.run();
            over = true;
        });
        resume(waiting.remove(0));
        finished.acquireUninterruptibly();
        return Optional.ofNullable(failure);
    }

    long nanos() {
        return nanos;
    }

    /** A number greater than all given before, which orders things that happen at the same time. */
    long tick() {
        return ++ticks;
    }

    void after(Duration delay, Runnable action) {
        events.add(new Event(nanos + delay.toNanos(), tick(), action));
    }

    /** Ends the run. It does not throw, since the guard would catch that. */
    void fail(Throwable cause) {
        if (!over) {
            note("FAILED: %s", cause);
            failure = cause;
            over = true;
        }
    }

    @FormatMethod
    void note(String format, Object... arguments) {
        if (tracing && !over) {
            trace.add("%10.4f %s".formatted(nanos / 1e9, format.formatted(arguments)));
        }
    }

    List<String> trace() {
        return trace;
    }

    private void resume(Fiber fiber) {
        running = fiber;
        if (fiber.unstarted == null) {
            fiber.baton.release();
        } else {
            THREADS.execute(this::work);
        }
    }

    private void work() {
        do {
            Runnable task = running.unstarted;
            running.unstarted = null;
            if (running.process.isAlive()) {
                attempt(task);
            }
            if (waiting.isEmpty()) {
                finished.release();
                return;
            }
            running = next();
        } while (running.unstarted != null);
        running.baton.release();
    }

    private void attempt(Runnable action) {
        try {
            action.run();
        } catch (Killed expected) {
            // Nothing is left of this thread.
        } catch (RuntimeException | Error unexpected) {
            fail(unexpected);
        }
    }

    /** Runs events and moves time on until some thread may run. */
    private Fiber next() {
        while (true) {
            if (++steps > MAX_STEPS) {
                fail(new AssertionError("The run never comes to rest"));
            }
            if (!over) {
                attempt(betweenSteps);
            }
            List<Fiber> ready = new ArrayList<>();
            long soonest = events.isEmpty() || over ? Long.MAX_VALUE : events.peek().nanos;
            boolean eventIsDue = soonest <= nanos;
            for (Fiber fiber : waiting) {
                long due = Math.max(fiber.awaited.isDone() ? nanos : fiber.deadline, fiber.process.frozenUntil);
                if (!fiber.process.isAlive() || due <= nanos) {
                    ready.add(fiber);
                }
                soonest = Math.min(soonest, due);
            }
            if (!ready.isEmpty() && (!eventIsDue || dice.chance(0.5))) {
                Fiber chosen = dice.pick(ready);
                waiting.remove(chosen);
                return chosen;
            }
            nanos = Math.max(nanos, soonest);
            if (!events.isEmpty() && events.peek().nanos <= nanos) {
                attempt(events.remove().action);
            }
        }
    }

    /** Threads that {@code kill -9} ends together. */
    final class Program implements Scheduler {
        private boolean killed;
        private long frozenUntil;

        /** SIGSTOP, and SIGCONT after that time. */
        void freeze(Duration time) {
            frozenUntil = nanos + time.toNanos();
        }

        boolean isFrozen() {
            return nanos < frozenUntil;
        }

        boolean isAlive() {
            return !killed && !over;
        }

        void kill() {
            killed = true;
        }

        void dieIfKilled() {
            if (!isAlive()) {
                throw new Killed();
            }
        }

        @Override
        public void spawn(Runnable task) {
            var fiber = new Fiber(this);
            fiber.unstarted = task;
            fiber.deadline = nanos + dice.upToMillis(1).toNanos();
            waiting.add(fiber);
        }

        @Override
        public void await(CompletableFuture<?> event, Duration limit) {
            dieIfKilled();
            Fiber self = running;
            self.awaited = event;
            self.deadline = nanos + limit.toNanos();
            waiting.add(self);
            Fiber next = next();
            if (next != self) {
                resume(next);
                self.baton.acquireUninterruptibly();
            }
            dieIfKilled();
        }

        @Override
        public long nanos() {
            return nanos;
        }

        @Override
        public long random() {
            return dice.anyLong();
        }
    }
}
