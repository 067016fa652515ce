package io.hapax.kafka;

import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

/** Asks threads to end. They are never interrupted, since that would close any key file that they are writing. */
final class StopSignal {
    private final CountDownLatch raised = new CountDownLatch(1);

    /** Runs a task on a daemon thread. */
    static void spawn(String name, Runnable task) {
        var thread = new Thread(task, name);
        thread.setDaemon(true);
        thread.start();
    }

    void raise() {
        raised.countDown();
    }

    boolean isRaised() {
        return raised.getCount() == 0;
    }

    /** Sleeps for that long, or until the signal is raised. */
    void await(Duration pause) {
        try {
            var unused = raised.await(pause.toNanos(), TimeUnit.NANOSECONDS);
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
            raise();
        }
    }
}
