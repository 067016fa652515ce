package io.hapax.cli;

import static io.hapax.cli.Terminal.count;

import com.fasterxml.jackson.databind.JsonNode;
import io.vertx.core.http.HttpMethod;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

@Command(
        name = "verify",
        description = "Compares every row of a table with the keys that its guard knows. Exits with 0 if each key is"
                + " stored once, and with 3 if not.")
final class VerifyCommand extends GatewayCommand {
    @Parameters(paramLabel = "TABLE", description = "As database.table.")
    String table = "";

    @Override
    void checkOwnOptions(Problems problems) {
        problems.requireTable("TABLE", table);
    }

    @Override
    int run(AdminClient admin, Terminal terminal) throws IOException {
        JsonNode report;
        var progress = new Progress(terminal, "Verifying " + table, Terminal::count);
        try (progress) {
            report = admin.call(HttpMethod.POST, pathOf(table) + "/verify", Map.of());
        }
        terminal.list(
                1,
                List.of(
                        List.of("Rows", count(report.path("rows").asLong())),
                        List.of("Keys", count(report.path("keys").asLong())),
                        List.of(
                                "Duplicate rows",
                                count(report.path("duplicateRows").asLong())),
                        List.of(
                                "Rows with an unknown key",
                                count(report.path("unknownRows").asLong())),
                        List.of(
                                "Keys without a row",
                                count(report.path("keysWithoutRow").asLong()))));
        boolean ok = report.path("ok").asBoolean();
        terminal.say(table + (ok ? " holds each key once." : " FAILED verification."));
        return ok ? Main.OK : Main.NEEDS_ATTENTION;
    }
}
