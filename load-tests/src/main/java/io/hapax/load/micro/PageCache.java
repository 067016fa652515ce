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

    private PageCache() {}

    static void evictMappingsEndingIn(String suffix) throws IOException {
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
