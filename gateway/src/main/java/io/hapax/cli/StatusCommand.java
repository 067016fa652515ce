package io.hapax.cli;

import static io.hapax.cli.Terminal.count;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

@Command(
        name = "status",
        description = "Shows the guarded tables and the sources. Exits with 3 if any of them needs attention.")
final class StatusCommand extends GatewayCommand {
    @Parameters(paramLabel = "TABLE", arity = "0..1", description = "Only this one, as database.table.")
    @Nullable
    String table;

    @Override
    void checkOwnOptions(Problems problems) {
        problems.requireTable("TABLE", table);
    }

    @Override
    int run(AdminClient admin, Terminal terminal) throws IOException {
        List<JsonNode> tables = table == null
                ? admin.get("/admin/tables").path("tables").valueStream().toList()
                : List.of(admin.get(pathOf(table)));
        List<JsonNode> sources = admin.get("/admin/sources")
                .path("sources")
                .valueStream()
                .filter(source -> table == null || source.path("table").asText().equals(table))
                .toList();
        if (tables.isEmpty()) {
            terminal.say("No table that you may see is guarded. Start with: hapax guard DATABASE.TABLE --key COLUMN");
        } else {
            list(
                    terminal,
                    tables,
                    "TABLE STATE MODE KEYS RECEIVED WRITTEN DUPLICATES",
                    "/table /state /mode /keys /activity/received /activity/written /activity/duplicates");
        }
        if (!sources.isEmpty()) {
            terminal.say("");
            list(
                    terminal,
                    sources,
                    "SOURCE STATE TABLE LAG RECORDS REJECTED",
                    "/name /state /table /lag /activity/records /activity/rejected");
        }
        List<String> concerns = Stream.concat(tables.stream(), sources.stream())
                .flatMap(status -> concerns(status).stream())
                .toList();
        if (concerns.isEmpty()) {
            return Main.OK;
        }
        terminal.say("\n" + String.join("\n", concerns));
        return Main.NEEDS_ATTENTION;
    }

    /** What a person should know of a table or a source, a sentence each. */
    static List<String> concerns(JsonNode status) {
        String name = status.path(status.has("name") ? "name" : "table").asText() + ": ";
        var concerns = new ArrayList<String>();
        if (status.path("state").asText().matches("stopped|unavailable|retrying")) {
            concerns.add(name + status.path("message").asText());
        }
        if (status.at("/failures/all").asBoolean() && concerns.isEmpty()) {
            concerns.add("%sthe last %s inserts have all failed: %s"
                    .formatted(
                            name,
                            count(status.at("/failures/inserts").asLong()),
                            status.at("/failures/message").asText()));
        }
        status.path("attention").forEach(line -> concerns.add(name + line.asText()));
        long duplicates = status.path("storedDuplicates").asLong();
        if (duplicates > 0 && status.path("mode").asText().equals("enforce")) {
            concerns.add(name + "duplicate rows already in the table: " + count(duplicates)
                    + "; hapax deduplicate removes them");
        }
        if (status.path("unfinishedCommits").asLong() > 0) {
            concerns.add(name + "a view is failing and lacks rows; they are sent again once it works");
        }
        for (JsonNode doubt : status.path("doubts")) {
            concerns.add("%sview %s is in doubt (%s): %s"
                    .formatted(
                            name,
                            doubt.path("view").asText(),
                            doubt.path("id").asText(),
                            doubt.path("reason").asText()));
        }
        return concerns;
    }

    private static void list(Terminal terminal, List<JsonNode> statuses, String headings, String jsonPointers) {
        var rows = new ArrayList<>(List.of(List.of(headings.split(" ", -1))));
        for (JsonNode status : statuses) {
            rows.add(Stream.of(jsonPointers.split(" ", -1))
                    .map(status::at)
                    .map(value -> value.isNumber() ? count(value.asLong()) : value.asText("-"))
                    .toList());
        }
        terminal.list(3, rows);
    }
}
