package io.hapax.load.micro;

import com.sun.jna.Function;
import com.sun.jna.Platform;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** Does to this process's mapped files what Linux does when memory runs short. It needs no privilege. */
final class PageCache {
    private static final int MS_SYNC = 4;
    private static final int MADV_PAGEOUT = 21;
    private static final long UNMAPPING_MILLIS = 300;

    private PageCache() {}

    /** What this process has had to read from the disk itself. */
    static long bytesRead() throws IOException {
        return Long.parseLong(
                Files.readString(Path.of("/proc/self/io")).replaceFirst("(?s).*\nread_bytes: (\\d+).*", "$1"));
    }

    static void evictMappingsEndingIn(String suffix) throws IOException, InterruptedException {
        // Linux spares a page that is mapped twice, and only the collector drops the mappings that are out of use.
        System.gc();
        Thread.sleep(UNMAPPING_MILLIS);
        for (String mapping : Files.readAllLines(Path.of("/proc/self/maps"))) {
            if (mapping.endsWith(suffix)) {
                String[] addresses = mapping.split("[- ]", 3);
                long start = Long.parseUnsignedLong(addresses[0], 16);
                long length = Long.parseUnsignedLong(addresses[1], 16) - start;
                // Either fails only for a mapping that the collector has just dropped.
                call("msync", start, length, MS_SYNC);
                call("madvise", start, length, MADV_PAGEOUT);
            }
        }
    }

    private static void call(String function, Object... arguments) {
        Function.getFunction(Platform.C_LIBRARY_NAME, function).invokeInt(arguments);
    }
}
