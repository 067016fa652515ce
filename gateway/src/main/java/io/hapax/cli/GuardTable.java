package io.hapax.cli;

import static io.hapax.cli.Terminal.count;

import com.fasterxml.jackson.databind.JsonNode;
import io.hapax.admin.AdminApi;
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
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "guard",
        description = "Guards a table, or changes its guard, and waits until its keys are read. An option that is left"
                + " out stays as it is.")
final class GuardTable implements Task {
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

    @Option(names = "--buckets", paramLabel = "COUNT", description = "The shards of the key dictionary.")
    @Nullable
    Integer buckets;

    @Mixin
    Remote remote = new Remote();

    @Override
    public void check(Problems problems) {
        Remote.checkTable("TABLE", table, problems);
        checkKey(key, problems);
        problems.requireWithin("--audit-days", auditDays, 0, GuardOptions.MAX_AUDIT_DAYS);
        problems.requireWithin("--buckets", buckets, 1, GuardOptions.MAX_BUCKETS);
        remote.check(problems);
    }

    static void checkKey(List<String> key, Problems problems) {
        if (key.isEmpty()) {
            problems.add("--key", "missing; name the columns that identify a row, as in --key metric_id");
        }
    }

    @Override
    public int run(Terminal terminal) throws IOException, InterruptedException {
        JsonNode guarded = guard(terminal);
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
        Status.concerns(guarded).forEach(terminal::say);
        return Main.OK;
    }

    private JsonNode guard(Terminal terminal) throws IOException, InterruptedException {
        String path = AdminApi.pathOf(Remote.table(table));
        try (GatewayClient gateway = remote.connect();
                var progress = new Progress(terminal, "Reading " + table, rows -> count(rows) + " rows")) {
            JsonNode status = gateway.call(HttpMethod.PUT, path, wish());
            while (status.path("state").asText().matches("starting|reading")) {
                progress.update(
                        status.at("/progress/rowsRead").asLong(),
                        status.at("/progress/rowsExpected").asLong());
                Thread.sleep(POLL_MILLIS);
                status = gateway.get(path);
            }
            return status;
        }
    }

    private Map<String, ?> wish() {
        var wish = new HashMap<String, @Nullable Object>();
        wish.put("key", key);
        wish.put("rekey", rekey ? true : null);
        wish.put("mode", mode);
        wish.put("remember", remember);
        wish.put("auditDays", auditDays);
        wish.put("buckets", buckets);
        return wish;
    }
}
