package io.hapax.cli;

import static io.hapax.cli.Terminal.count;

import com.fasterxml.jackson.databind.JsonNode;
import io.vertx.core.http.HttpMethod;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.commons.lang3.StringUtils;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "deduplicate",
        description =
                "Moves a guarded table's stored duplicates to TABLE_removed, and keeps each key's first row. Inserts go on"
                        + " meanwhile. If it is interrupted, run it again.")
final class DeduplicateCommand extends GatewayCommand {
    private static final long POLL_MILLIS = 500;

    @Parameters(paramLabel = "TABLE", description = "As database.table.")
    String table = "";

    @Option(names = "--dry-run", description = "Only shows the duplicates, and how they change the sums.")
    boolean dryRun;

    @Option(
            names = "--key",
            paramLabel = "COLUMN",
            split = ",",
            description = "For a dry run on a table that is not guarded.")
    List<String> key = new ArrayList<>();

    @Override
    void checkOwnOptions(Problems problems) {
        problems.requireTable("TABLE", table);
    }

    @Override
    int run(AdminClient admin, Terminal terminal) throws IOException, InterruptedException {
        String path = pathOf(table) + "/deduplicate";
        Map<String, ?> request = key.isEmpty() ? Map.of("dryRun", dryRun) : Map.of("dryRun", dryRun, "key", key);
        JsonNode answer;
        var progress = new Progress(terminal, "Searching " + table, Terminal::count);
        try (progress) {
            answer = admin.call(HttpMethod.POST, path, request);
        } catch (AdminClient.Refusal refusal) {
            throw refusal.status == 404 && key.isEmpty()
                    ? new IOException(
                            refusal.getMessage() + "; guard it first, or preview with --dry-run --key COLUMN", refusal)
                    : refusal;
        }
        if (dryRun) {
            printReport(answer, terminal);
        } else {
            printResult(follow(admin, path, answer, terminal), terminal);
        }
        return Main.OK;
    }

    private JsonNode follow(AdminClient admin, String path, JsonNode first, Terminal terminal)
            throws IOException, InterruptedException {
        JsonNode status = first;
        try {
            for (String state = stateOf(status); !state.equals("done"); state = stateOf(status)) {
                if (state.equals("failed")) {
                    throw new IOException(status.path("message").asText());
                }
                String unit = state.equals("removing") ? " rows" : " passes";
                try (var progress = new Progress(
                        terminal, StringUtils.capitalize(state) + " " + table, done -> count(done) + unit)) {
                    while (stateOf(status).equals(state)) {
                        progress.update(
                                status.at("/progress/done").asLong(),
                                status.at("/progress/total").asLong());
                        Thread.sleep(POLL_MILLIS);
                        status = admin.get(path);
                    }
                }
            }
        } catch (IOException failure) {
            throw new IOException(
                    failure.getMessage() + "\nEvery key still has a row. Run the command again to finish.", failure);
        }
        return status;
    }

    private static String stateOf(JsonNode status) {
        return status.path("state").asText();
    }

    private void printResult(JsonNode status, Terminal terminal) {
        long removed = status.path("removedRows").asLong();
        String servers =
                status.path("servers").valueStream().map(JsonNode::asText).collect(Collectors.joining(", "));
        terminal.say(
                removed == 0
                        ? table + " has no duplicates."
                        : "Removed %s duplicate rows from %s. They are kept in %s on %s until you drop it."
                                .formatted(
                                        count(removed),
                                        table,
                                        status.path("sideTable").asText(),
                                        servers));
        for (JsonNode view : status.path("views")) {
            terminal.say(
                    "The view %s still counts removed rows. To compute it anew from the table:\n  curl -u USER %s -d '{\"how\": \"rebuild\"}'"
                            .formatted(
                                    view.path("view").asText(),
                                    url.replaceFirst("/+$", "")
                                            + view.path("repair").asText()));
        }
    }

    private void printReport(JsonNode report, Terminal terminal) {
        terminal.list(
                1,
                List.of(
                        List.of("Rows", count(report.path("rows").asLong())),
                        List.of(
                                "Duplicate rows",
                                count(report.path("duplicateRows").asLong())),
                        List.of(
                                "Keys with duplicates",
                                count(report.path("duplicateKeys").asLong())),
                        List.of(
                                "Duplicates that differ from the kept row",
                                count(report.path("differingRows").asLong()))));
        if (report.path("duplicateRows").asLong() == 0) {
            return;
        }
        printColumns(report.path("differingColumns"), "KEYS WHOSE COPIES DIFFER", terminal);
        printColumns(report.path("sumChanges"), "CHANGE OF ITS SUM", terminal);
        for (JsonNode example : report.path("examples")) {
            terminal.say("\n%s has %s copies\n  kept:    %s\n  removed: %s"
                    .formatted(
                            example.path("key"),
                            count(example.path("copies").asLong()),
                            example.path("kept"),
                            example.path("removed")));
        }
        terminal.say("");
        report.path("views")
                .forEach(view -> terminal.say(
                        "The view " + view.asText() + " may have counted the duplicates, and will need a rebuild."));
        terminal.say("Nothing was changed. Without --dry-run, the duplicates are removed.");
    }

    private static void printColumns(JsonNode values, String heading, Terminal terminal) {
        if (!values.isEmpty()) {
            var rows = new ArrayList<>(List.of(List.of("COLUMN", heading)));
            values.forEachEntry((column, value) ->
                    rows.add(List.of(column, value.isNumber() ? count(value.asLong()) : value.asText())));
            terminal.say("");
            terminal.list(1, rows);
        }
    }
}
