package io.hapax.load.rig;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Stream;

/**
 * A stopwatch for one JVM's CPU, without its compiler threads. It reads the scheduler's nanoseconds, so it can time a
 * single request, where {@link Cpu} counts in hundredths of a second. It misses a thread's last lap. For one thread.
 */
public final class ThreadClock {
    private final Path threads;
    private final Map<Path, Long> nanosSoFar = new HashMap<>();
    private final Map<Path, Boolean> compilers = new HashMap<>();

    public ThreadClock(long pid) throws IOException {
        threads = Path.of("/proc", Long.toString(pid), "task");
        if (lap() == 0) {
            throw new IOException("This kernel keeps no scheduler statistics in " + threads);
        }
    }

    /** The nanoseconds since the last call. */
    public long lap() throws IOException {
        try (Stream<Path> all = Files.list(threads)) {
            return all.mapToLong(this::lap).sum();
        }
    }

    private long lap(Path thread) {
        try {
            if (!compilers.containsKey(thread)) {
                compilers.put(
                        thread,
                        Cpu.isCompiler(Files.readString(thread.resolve("comm")).strip()));
            }
            if (compilers.get(thread)) {
                return 0;
            }
            long now =
                    Long.parseLong(Files.readString(thread.resolve("schedstat")).split(" ", 2)[0]);
            long lap = now - nanosSoFar.getOrDefault(thread, 0L);
            nanosSoFar.put(thread, now);
            return lap;
        } catch (IOException ended) {
            return 0;
        }
    }
}
