package io.hapax.cli;

import static io.hapax.cli.Terminal.count;

import com.fasterxml.jackson.databind.JsonNode;
import io.hapax.admin.AdminApi;
import io.vertx.core.http.HttpMethod;
import java.io.IOException;
import java.util.Locale;
import java.util.Map;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

@Command(
        name = "verify",
        description = "Compares every row of a table with the keys that its guard knows. Exits with 0 if each key is"
                + " stored once, and with 3 if not.")
final class Verify implements Task {
    @Parameters(paramLabel = "TABLE", description = "As database.table.")
    String table = "";

    @Mixin
    Remote remote = new Remote();

    @Override
    public void check(Problems problems) {
        Remote.checkTable("TABLE", table, problems);
        remote.check(problems);
    }

    @Override
    public int run(Terminal terminal) throws IOException {
        JsonNode verdict;
        var progress = new Progress(terminal, "Verifying " + table, Terminal::count);
        try (progress;
                GatewayClient gateway = remote.connect()) {
            verdict = gateway.call(HttpMethod.POST, AdminApi.pathOf(Remote.table(table)) + "/verify", Map.of());
        }
        print(terminal, "Rows", verdict.path("rows"));
        print(terminal, "Keys", verdict.path("keys"));
        print(terminal, "Duplicate rows", verdict.path("duplicateRows"));
        print(terminal, "Rows with an unknown key", verdict.path("unknownRows"));
        print(terminal, "Keys without a row", verdict.path("keysWithoutRow"));
        boolean ok = verdict.path("ok").asBoolean();
        terminal.say(table + (ok ? " holds each key once." : " FAILED verification."));
        return ok ? Main.OK : Main.NOT_WELL;
    }

    private static void print(Terminal terminal, String label, JsonNode number) {
        terminal.say(String.format(Locale.ROOT, "%-25s %15s", label, count(number.asLong())));
    }
}
