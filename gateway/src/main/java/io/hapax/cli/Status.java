package io.hapax.cli;

import static io.hapax.cli.Terminal.count;

import com.fasterxml.jackson.databind.JsonNode;
import io.hapax.admin.AdminApi;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

@Command(
        name = "status",
        description = "Shows the guarded tables and the sources. Exits with 3 if any of them needs attention.")
final class Status implements Task {
    /** The first columns of a listing hold words, and the rest numbers. */
    private static final int TEXT_COLUMNS = 3;

    @Parameters(paramLabel = "TABLE", arity = "0..1", description = "Only this one, as database.table.")
    @Nullable
    String table;

    @Mixin
    Remote remote = new Remote();

    @Override
    public void check(Problems problems) {
        if (table != null) {
            Remote.checkTable("TABLE", table, problems);
        }
        remote.check(problems);
    }

    @Override
    public int run(Terminal terminal) throws IOException {
        List<JsonNode> tables;
        List<JsonNode> sources;
        try (GatewayClient gateway = remote.connect()) {
            tables = table == null
                    ? gateway.get("/admin/tables").path("tables").valueStream().toList()
                    : List.of(gateway.get(AdminApi.pathOf(Remote.table(table))));
            sources = gateway.get("/admin/sources")
                    .path("sources")
                    .valueStream()
                    .filter(source ->
                            table == null || source.path("table").asText().equals(table))
                    .toList();
        }
        if (tables.isEmpty()) {
            terminal.say("No table that you may see is guarded. Start with: hapax guard DATABASE.TABLE --key COLUMN");
        } else {
            list(
                    terminal,
                    "TABLE STATE MODE KEYS RECEIVED WRITTEN DUPLICATES",
                    tables.stream().map(Status::tableRow));
        }
        if (!sources.isEmpty()) {
            terminal.say("");
            list(
                    terminal,
                    "SOURCE STATE TABLE LAG RECORDS REJECTED",
                    sources.stream().map(Status::sourceRow));
        }
        List<String> concerns = Stream.concat(tables.stream(), sources.stream())
                .flatMap(status -> concerns(status).stream())
                .toList();
        if (concerns.isEmpty()) {
            return Main.OK;
        }
        terminal.say("\n" + String.join("\n", concerns));
        return Main.NOT_WELL;
    }

    private static List<String> tableRow(JsonNode table) {
        return cells(table, "/table /state /mode /keys /activity/received /activity/written /activity/duplicates");
    }

    private static List<String> sourceRow(JsonNode source) {
        return cells(source, "/name /state /table /lag /activity/records /activity/rejected");
    }

    private static List<String> cells(JsonNode status, String pointers) {
        return Stream.of(pointers.split(" ", -1))
                .map(status::at)
                .map(value -> value.isNumber() ? count(value.asLong()) : value.asText("-"))
                .toList();
    }

    /** What a person should know of a table or a source, a sentence each. */
    static List<String> concerns(JsonNode status) {
        String name = status.path(status.has("name") ? "name" : "table").asText() + ": ";
        var concerns = new ArrayList<String>();
        if (status.path("state").asText().matches("stopped|unavailable|retrying")) {
            concerns.add(name + status.path("message").asText());
        }
        status.path("attention").forEach(line -> concerns.add(name + line.asText()));
        long duplicates = status.path("storedDuplicates").asLong();
        if (duplicates > 0 && status.path("mode").asText().equals("enforce")) {
            concerns.add(name + "duplicate rows already in the table: " + count(duplicates));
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

    private static void list(Terminal terminal, String heading, Stream<List<String>> body) {
        List<List<String>> rows =
                Stream.concat(Stream.of(List.of(heading.split(" ", -1))), body).toList();
        var widths = new int[rows.get(0).size()];
        for (List<String> row : rows) {
            for (int i = 0; i < widths.length; i++) {
                widths[i] = Math.max(widths[i], row.get(i).length());
            }
        }
        for (List<String> row : rows) {
            var cells = new ArrayList<String>();
            for (int i = 0; i < widths.length; i++) {
                cells.add(
                        i < TEXT_COLUMNS
                                ? StringUtils.rightPad(row.get(i), widths[i])
                                : StringUtils.leftPad(row.get(i), widths[i]));
            }
            terminal.say(String.join("  ", cells));
        }
    }
}
