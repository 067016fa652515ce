package io.hapax.cli;

import io.hapax.doctor.Doctor;
import io.hapax.doctor.Finding;
import java.io.IOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import org.apache.commons.text.WordUtils;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "doctor",
        description = "Checks whether Hapax will work on a ClickHouse server, and changes nothing there. Exits with 3"
                + " if something needs attention.")
final class DoctorCommand implements Subcommand {
    private static final String INDENT = " ".repeat(9);
    private static final int TEXT_WIDTH = 100;

    @Parameters(arity = "0..1", paramLabel = "TABLE", description = "A table to be guarded, as database.table.")
    @Nullable
    String table;

    @Option(names = "--key", paramLabel = "COLUMN", split = ",", description = "The columns that identify its rows.")
    List<String> key = new ArrayList<>();

    @Mixin
    ClickHouseOptions clickHouse = new ClickHouseOptions();

    @Override
    public void check(Problems problems) {
        if (table != null) {
            problems.requireTable("TABLE", table);
            problems.requireKey(key);
        } else if (!key.isEmpty()) {
            problems.add("TABLE", "missing; name the table that the key is for, as in billing.usage");
        }
        if (clickHouse.urls == null) {
            problems.add("--clickhouse", "missing; give the server's HTTP address, as in http://127.0.0.1:8123");
        }
        clickHouse.check(problems);
    }

    @Override
    public int run(Terminal terminal) {
        long concerns = 0;
        for (URI replica : clickHouse.replicas()) {
            terminal.say(replica + ", as " + clickHouse.user);
            List<Finding> findings = examine(replica);
            findings.forEach(finding -> print(finding, terminal));
            concerns += findings.stream().filter(Finding::needsAttention).count();
            terminal.say("");
        }
        terminal.say(
                concerns == 0
                        ? "Nothing needs attention."
                        : concerns + (concerns == 1 ? " finding needs" : " findings need") + " attention.");
        return concerns == 0 ? Main.OK : Main.NEEDS_ATTENTION;
    }

    private List<Finding> examine(URI replica) {
        try {
            return clickHouse.examine(
                    replica,
                    Optional.ofNullable(table).map(name -> new Doctor.Candidate(GatewayCommand.tableName(name), key)));
        } catch (IOException down) {
            return List.of(Finding.warning(
                    "Nothing answers (" + down.getMessage() + "). Start ClickHouse, or correct --clickhouse."));
        }
    }

    private static void print(Finding finding, Terminal terminal) {
        String label = finding.severity().name().toLowerCase(Locale.ROOT);
        terminal.say(label
                + INDENT.substring(label.length())
                + WordUtils.wrap(finding.text(), TEXT_WIDTH, "\n" + INDENT, false));
        finding.statements().forEach(sql -> terminal.say(INDENT + "  " + sql));
    }
}
