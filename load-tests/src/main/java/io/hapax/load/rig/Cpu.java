package io.hapax.load.rig;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/**
 * The user and system time that Linux has charged to some processes and all that they started. A JVM's compiler
 * threads are left out: their work ends once a service is warm, and would otherwise weigh on short runs.
 */
public record Cpu(List<Long> pids) {
    public static final Cpu NONE = new Cpu(List.of());

    private static final long NANOS_PER_TICK = 10_000_000;
    private static final long IDLE_WINDOW_MILLIS = 200;
    private static final int MAX_IDLE_WINDOWS = 50;

    public long nanos() throws IOException {
        long ticks = 0;
        for (long pid : pids) {
            ProcessHandle root = ProcessHandle.of(pid).orElseThrow(() -> new IOException("Process " + pid + " ended"));
            ticks += Stream.concat(Stream.of(root), root.descendants())
                    .map(process -> Path.of("/proc", Long.toString(process.pid())))
                    .mapToLong(process -> Stat.of(process).ticksWithEndedChildren - compilerTicks(process))
                    .sum();
        }
        return ticks * NANOS_PER_TICK;
    }

    /** The time so far, once background work such as a compaction has died down. */
    public long nanosWhenIdle() throws IOException, InterruptedException {
        long now = nanos();
        for (int window = 0; window < MAX_IDLE_WINDOWS; window++) {
            long before = now;
            Thread.sleep(IDLE_WINDOW_MILLIS);
            now = nanos();
            if (now - before <= 2 * NANOS_PER_TICK) {
                break;
            }
        }
        return now;
    }

    private static boolean isCompiler(String threadName) {
        return threadName.matches("C[12] Compiler.*");
    }

    private static long compilerTicks(Path process) {
        try (Stream<Path> threads = Files.list(process.resolve("task"))) {
            return threads.map(Stat::of)
                    .filter(thread -> isCompiler(thread.name))
                    .mapToLong(Stat::ticks)
                    .sum();
        } catch (IOException | UncheckedIOException ended) {
            return 0;
        }
    }

    private record Stat(String name, long ticks, long ticksWithEndedChildren) {
        static Stat of(Path directory) {
            try {
                String line = Files.readString(directory.resolve("stat"));
                int nameEnd = line.lastIndexOf(')');
                String[] fields = line.substring(nameEnd + 2).split(" ", -1);
                long own = Long.parseLong(fields[11]) + Long.parseLong(fields[12]);
                long children = Long.parseLong(fields[13]) + Long.parseLong(fields[14]);
                return new Stat(line.substring(line.indexOf('(') + 1, nameEnd), own, own + children);
            } catch (IOException ended) {
                return new Stat("", 0, 0);
            }
        }
    }
}
