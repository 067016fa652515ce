package io.hapax.engine;

import com.sun.jna.Function;
import com.sun.jna.Native;
import com.sun.jna.NativeLibrary;
import com.sun.jna.Platform;
import com.sun.jna.Pointer;
import java.io.File;
import java.net.URISyntaxException;
import java.nio.file.Path;
import java.util.List;

/** The child JVM that runs {@code clickhouse local} out of the chDB library: {@code ChdbHost LIBRARY ARGUMENT...}. */
final class ChdbHost {
    private ChdbHost() {}

    static List<String> command(Path library) {
        return List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                // The engine replaces the JVM's signal handlers. An interpreter with no threads of its own at work
                // raises no signals, and leaves the memory to the engine.
                "-Xint",
                "-Xrs",
                "-Xmx32m",
                "-XX:+UseSerialGC",
                "-XX:-UsePerfData",
                // The engine expects a main thread's stack.
                "-Xss16m",
                "--enable-native-access=ALL-UNNAMED",
                "-cp",
                locationOf(ChdbHost.class) + File.pathSeparator + locationOf(Native.class),
                ChdbHost.class.getName(),
                library.toString());
    }

    public static void main(String[] arguments) {
        NativeLibrary chdb = NativeLibrary.getInstance(arguments[0]);
        Function exit = NativeLibrary.getInstance(Platform.C_LIBRARY_NAME).getFunction("_exit");
        String[] argv = arguments.clone();
        argv[0] = "clickhouse";

        Pointer result = chdb.getFunction("chdb_query_cmdline").invokePointer(new Object[] {argv.length, argv});
        String error = chdb.getFunction("chdb_result_error").invokeString(new Object[] {result}, false);
        if (error != null) {
            System.err.println(error);
        }
        // The engine has closed its tables. Its exit handlers and the JVM's would only race each other.
        exit.invokeVoid(new Object[] {error == null ? 0 : 1});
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
