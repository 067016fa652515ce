package io.hapax.embedded;

import com.sun.jna.Native;
import java.io.File;
import java.net.URISyntaxException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** A small JVM that runs one class of this package. It has JNA and no other library. */
final class ChildJvm {
    private ChildJvm() {}

    static List<String> command(Class<?> mainClass, List<String> arguments) {
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                // The engine replaces the JVM's signal handlers. An interpreter that waits in a native call needs none.
                "-Xint",
                "-Xrs",
                "-Xmx32m",
                "-XX:+UseSerialGC",
                "-XX:-UsePerfData",
                // The engine expects the stack of a C program's main thread.
                "-Xss16m",
                "--enable-native-access=ALL-UNNAMED",
                "-cp",
                locationOf(mainClass) + File.pathSeparator + locationOf(Native.class),
                mainClass.getName()));
        command.addAll(arguments);
        return command;
    }

    private static Path locationOf(Class<?> type) {
        try {
            return Path.of(
                    type.getProtectionDomain().getCodeSource().getLocation().toURI());
        } catch (URISyntaxException e) {
            throw new EngineException("Cannot tell where " + type.getName() + " was loaded from", e);
        }
    }
}
