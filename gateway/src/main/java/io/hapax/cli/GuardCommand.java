package io.hapax.cli;

import static io.hapax.cli.Terminal.count;

import com.fasterxml.jackson.databind.JsonNode;
import io.hapax.api.GuardOptions;
import io.hapax.api.Remember;
import io.vertx.core.http.HttpMethod;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "guard",
        description = "Guards a table, or changes its guard, and waits until its keys are read. An option that is left"
                + " out stays as it is.")
final class GuardCommand extends GatewayCommand {
    private static final long POLL_MILLIS = 500;

    @Parameters(paramLabel = "TABLE", description = "As database.table.")
    String table = "";

    @Option(names = "--key", paramLabel = "COLUMN", split = ",", description = "The columns that identify a row.")
    List<String> key = new ArrayList<>();

    @Option(names = "--rekey", description = "Allows --key to differ from the guard's present key.")
    boolean rekey;

    @Option(names = "--mode", paramLabel = "MODE", description = "enforce drops duplicates; observe only counts them.")
    GuardOptions.@Nullable Mode mode;

    @Option(
            names = "--remember",
            paramLabel = "HOW",
            description = "stored keeps a key while its row is stored; forever keeps it whatever becomes of the row;"
                    + " a window such as 30d bounds how long.")
    @Nullable
    Remember remember;

    @Option(names = "--audit-days", paramLabel = "DAYS", description = "Keeps duplicate rows that long; 0 keeps none.")
    @Nullable
    Integer auditDays;

    @Option(names = "--buckets", paramLabel = "COUNT", description = "The hash partitions of the key dictionary.")
    @Nullable
    Integer buckets;

    @Override
    void checkOwnOptions(Problems problems) {
        problems.requireTable("TABLE", table);
        problems.requireKey(key);
        problems.requireWithin("--audit-days", auditDays, 0, GuardOptions.MAX_AUDIT_DAYS);
        problems.requireWithin("--buckets", buckets, 1, GuardOptions.MAX_BUCKETS);
    }

    @Override
    int run(AdminClient admin, Terminal terminal) throws IOException, InterruptedException {
        JsonNode guarded = guard(admin, terminal);
        if (guarded.path("state").asText().matches("stopped|unavailable")) {
            throw new IOException(guarded.path("message").asText());
        }
        terminal.say(table + " is guarded on " + String.join(", ", key) + ". Keys known: "
                + count(guarded.path("keys").asLong()));
        if (guarded.path("mode").asText().equals("observe")) {
            terminal.say("Duplicates are counted and stored. To drop them, guard it with --mode enforce.");
        }
        if (guarded.has("audit")) {
            terminal.say(
                    "Duplicates are recorded in " + guarded.at("/audit/table").asText() + ".");
        }
        StatusCommand.concerns(guarded).forEach(terminal::say);
        return Main.OK;
    }

    private JsonNode guard(AdminClient admin, Terminal terminal) throws IOException, InterruptedException {
        String path = pathOf(table);
        try (var progress = new Progress(terminal, "Reading " + table, rows -> count(rows) + " rows")) {
            JsonNode status = admin.call(HttpMethod.PUT, path, request());
            while (status.path("state").asText().matches("starting|reading")) {
                progress.update(
                        status.at("/progress/rowsRead").asLong(),
                        status.at("/progress/rowsExpected").asLong());
                Thread.sleep(POLL_MILLIS);
                status = admin.get(path);
            }
            return status;
        }
    }

    private Map<String, ?> request() {
        var request = new HashMap<String, @Nullable Object>();
        request.put("key", key);
        request.put("rekey", rekey ? true : null);
        request.put("mode", mode);
        request.put("remember", remember);
        request.put("auditDays", auditDays);
        request.put("buckets", buckets);
        return request;
    }
}
