package io.hapax.embedded;

import com.sun.jna.Function;
import com.sun.jna.NativeLibrary;
import com.sun.jna.Platform;
import com.sun.jna.Pointer;
import java.nio.file.Path;
import java.util.List;

/** The child JVM that runs {@code clickhouse local} out of the chDB library: {@code ChdbHost LIBRARY ARGUMENT...}. */
final class ChdbHost {
    private ChdbHost() {}

    public static void main(String[] arguments) {
        NativeLibrary chdb = NativeLibrary.getInstance(arguments[0]);
        Function query = chdb.getFunction("chdb_query_cmdline");
        Function errorOf = chdb.getFunction("chdb_result_error");
        Function exit = NativeLibrary.getInstance(Platform.C_LIBRARY_NAME).getFunction("_exit");
        String[] argv = arguments.clone();
        argv[0] = "clickhouse";

        new Sandbox().enter(List.of(Path.of(arguments[0])));
        Pointer result = query.invokePointer(new Object[] {argv.length, argv});

        String error = errorOf.invokeString(new Object[] {result}, false);
        if (error != null) {
            System.err.println(error);
        }
        // The engine has closed its tables. Its exit handlers and the JVM's would only race each other.
        exit.invokeVoid(new Object[] {error == null ? 0 : 1});
    }
}
