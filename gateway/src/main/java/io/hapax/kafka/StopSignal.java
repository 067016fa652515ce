package io.hapax.kafka;

import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

/** Asks threads to end. They are never interrupted, since that would close any key file that they are writing. */
final class StopSignal {
    private final CountDownLatch given = new CountDownLatch(1);

    /** Runs a task that heeds a signal, on a thread that does not keep the JVM alive. */
    static void spawn(String name, Runnable task) {
        var thread = new Thread(task, name);
        thread.setDaemon(true);
        thread.start();
    }

    void give() {
        given.countDown();
    }

    boolean isGiven() {
        return given.getCount() == 0;
    }

    /** Sleeps for that long, or until the signal is given. */
    void await(Duration pause) {
        try {
            var unused = given.await(pause.toNanos(), TimeUnit.NANOSECONDS);
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
            give();
        }
    }
}
