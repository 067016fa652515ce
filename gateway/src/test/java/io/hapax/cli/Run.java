package io.hapax.cli;

import io.hapax.testing.GatewayCalls;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.net.URI;
import java.util.List;
import java.util.Map;
import org.apache.commons.lang3.ArrayUtils;

/** A command that has been run in the test's own JVM. */
record Run(int status, String out, String err) {
    static Run of(Map<String, String> environment, String... arguments) {
        var out = new StringWriter();
        var err = new StringWriter();
        int status = Main.run(new Terminal(new PrintWriter(out), new PrintWriter(err), false), environment, arguments);
        return new Run(status, out.toString(), err.toString());
    }

    /** Runs a command that talks to the gateway, under the unrestricted account. */
    static Run at(GatewayCalls gateway, String... arguments) {
        return of(
                Map.of(
                        "HAPAX_URL", gateway.url().toString(),
                        "HAPAX_USER", gateway.engine().user(),
                        "HAPAX_PASSWORD", gateway.engine().password()),
                arguments);
    }

    /** Runs a command that talks to ClickHouse under that service account. */
    static Run against(URI clickHouse, String user, String password, String command, String... arguments) {
        return of(
                Map.of(
                        "HAPAX_CLICKHOUSE", clickHouse.toString(),
                        "HAPAX_CLICKHOUSE_USER", user,
                        "HAPAX_CLICKHOUSE_PASSWORD", password),
                ArrayUtils.addFirst(arguments, command));
    }

    /** The output, wherever its lines were wrapped. */
    String prose() {
        return out.replaceAll("\\s+", " ");
    }

    /** The SQL statements in the output that hold the text. */
    List<String> statements(String text) {
        return out.lines()
                .map(String::strip)
                .filter(line -> line.matches("[A-Z]{5,} .*;") && line.contains(text))
                .toList();
    }
}
