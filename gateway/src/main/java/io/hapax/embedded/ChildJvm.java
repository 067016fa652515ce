package io.hapax.embedded;

import com.sun.jna.Native;
import io.hapax.udf.Installation;
import io.hapax.udf.LocalFiles;
import java.io.File;
import java.util.ArrayList;
import java.util.List;

/** A small JVM that runs one class of this package. It has JNA and no other library. */
final class ChildJvm {
    private ChildJvm() {}

    static List<String> command(Class<?> mainClass, List<String> arguments) {
        List<String> command = new ArrayList<>(List.of(
                Installation.ownJava().toString(),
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
                LocalFiles.locationOf(mainClass) + File.pathSeparator + LocalFiles.locationOf(Native.class),
                mainClass.getName()));
        command.addAll(arguments);
        return command;
    }
}
