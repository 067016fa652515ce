package io.hapax.cli;

import java.util.Locale;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.LongFunction;

/** Shows how far a job is: as a bar on a terminal, and otherwise as a line every five seconds. Thread-safe. */
final class Progress implements AutoCloseable {
    static final String CLEAR_LINE = "\r\033[K";

    private static final int BAR_WIDTH = 24;

    /** A longer line would wrap, and could not be redrawn. */
    private static final int LINE_WIDTH = 79;

    private final Terminal terminal;
    private final String label;
    private final LongFunction<String> amount;
    private final long startNanos = System.nanoTime();
    private final ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor();
    private long done;
    private long total;

    /** @param amount formats a number of the job's units */
    Progress(Terminal terminal, String label, LongFunction<String> amount) {
        this.terminal = terminal;
        this.label = Terminal.printable(label);
        this.amount = amount;
        long millis = terminal.interactive() ? 200 : 5_000;
        var unused = timer.scheduleWithFixedDelay(this::show, millis, millis, TimeUnit.MILLISECONDS);
    }

    /** @param expected 0 if it is unknown */
    synchronized void update(long soFar, long expected) {
        done = soFar;
        total = expected;
    }

    synchronized void show() {
        if (timer.isShutdown()) {
            return;
        }
        var line = new StringBuilder();
        if (total > 0) {
            double share = Math.min(1, (double) done / total);
            int filled = (int) (share * BAR_WIDTH);
            line.append(terminal.interactive() ? "[" + "=".repeat(filled) + " ".repeat(BAR_WIDTH - filled) + "] " : "")
                    .append(String.format(Locale.ROOT, "%d%% of %s, ", (int) (share * 100), amount.apply(total)));
        } else if (done > 0) {
            line.append(amount.apply(done)).append(", ");
        }
        line.append(TimeUnit.NANOSECONDS.toSeconds(System.nanoTime() - startNanos))
                .append(" s");
        if (terminal.interactive()) {
            int room = Math.max(0, LINE_WIDTH - line.length() - 1);
            terminal.err().print(CLEAR_LINE + label.substring(0, Math.min(room, label.length())) + " " + line);
            terminal.err().flush();
        } else {
            terminal.err().println(label + ": " + line);
        }
    }

    @Override
    public synchronized void close() {
        timer.shutdown();
        if (terminal.interactive()) {
            terminal.err().print(CLEAR_LINE);
            terminal.err().flush();
        }
    }
}
