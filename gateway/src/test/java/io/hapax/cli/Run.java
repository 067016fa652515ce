package io.hapax.cli;

import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.Map;

/** A command that has been run in the test's own JVM. */
record Run(int status, String out, String err) {
    static Run of(Map<String, String> environment, String... arguments) {
        var out = new StringWriter();
        var err = new StringWriter();
        int status = Main.run(new Terminal(new PrintWriter(out), new PrintWriter(err), false), environment, arguments);
        return new Run(status, out.toString(), err.toString());
    }
}
