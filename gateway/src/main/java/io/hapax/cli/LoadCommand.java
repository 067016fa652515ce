package io.hapax.cli;

import static io.hapax.cli.Terminal.count;

import com.fasterxml.jackson.databind.JsonNode;
import io.hapax.audit.AuditTable;
import io.hapax.cli.AdminClient.Refusal;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Reply;
import io.hapax.clickhouse.Request;
import io.hapax.rows.InsertFormat;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.store.server.Json;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.TreeSet;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(name = "load", description = "Streams a file into a guarded table. Loading it again adds nothing.")
final class LoadCommand extends GatewayCommand {
    private static final Path STANDARD_INPUT = Path.of("-");
    private static final Duration TIMEOUT = Duration.ofMinutes(30);
    private static final Pattern LAYOUT_SETTING =
            Pattern.compile("format_csv_delimiter|.*_(skip_first_lines|detect_header)");
    private static final int CONFLICT = 409;
    private static final int MAX_PAUSE_SECONDS = 30;

    @Parameters(paramLabel = "FILE", description = "Such as usage.csv or usage.jsonl.gz; - for standard input.")
    Path file = STANDARD_INPUT;

    @Option(names = "--table", paramLabel = "TABLE", description = "As database.table.")
    String table = "";

    @Option(names = "--format", paramLabel = "NAME", description = "A ClickHouse format (default: by the extension).")
    @Nullable
    String format;

    @Option(
            names = "--compression",
            paramLabel = "NAME",
            description = "gzip, zstd, xz, bz2, lz4, br or none (default: by the extension).")
    @Nullable
    String compression;

    @Option(
            names = "--setting",
            paramLabel = "NAME=VALUE",
            description = "A ClickHouse setting, such as format_csv_delimiter=';'. May be repeated.")
    Map<String, String> settings = new LinkedHashMap<>();

    @Option(
            names = "--reload",
            description = "Stores rows again whose key was removed from the table, though a view may still count it.")
    boolean reload;

    @Option(names = "--retries", paramLabel = "COUNT", description = "After a transient failure (default: 8).")
    int retries = 8;

    private boolean isLayoutGiven;

    @Override
    void checkOwnOptions(Problems problems) {
        problems.requireTable("--table", table);
        problems.requireWithin("--retries", retries, 0, 1000);
        if (!file.equals(STANDARD_INPUT) && !problems.hasUnknownOption) {
            problems.requireReadable("FILE", file);
        }
        isLayoutGiven = format != null || settings.keySet().stream().anyMatch(LAYOUT_SETTING.asMatchPredicate());
        FileKind named = FileKind.of(file);
        format = format == null ? named.format() : format;
        compression = compression == null ? named.compression() : compression;
        if (format == null ? !problems.has("FILE") : !format.matches("\\w+")) {
            problems.add("--format", "name the file's format, such as CSVWithNames, TSV, JSONEachRow or Parquet");
        }
        if (compression != null && !compression.equals("none") && !FileKind.COMPRESSIONS.containsValue(compression)) {
            problems.add("--compression", "give none or one of " + new TreeSet<>(FileKind.COMPRESSIONS.values()));
        }
    }

    @Override
    int run(AdminClient admin, Terminal terminal) throws IOException, InterruptedException {
        JsonNode summary = sendUntilStored(admin, terminal);
        terminal.say("%s: %s received, %s written, %s duplicates"
                .formatted(
                        table,
                        count(summary.path("received").asLong()),
                        count(summary.path("written").asLong()),
                        count(summary.path("duplicates").asLong())));
        long differing = summary.path("differing").asLong();
        if (differing > 0) {
            terminal.say("%s of the duplicates %s from the stored row. To see them: SELECT * FROM %s WHERE differs"
                    .formatted(
                            count(differing),
                            differing == 1 ? "differs" : "differ",
                            AuditTable.beside(tableName(table)).quoted()));
        }
        return Main.OK;
    }

    /** The guard is asked before each attempt, since sending rows twice is harmless only while it drops duplicates. */
    private JsonNode sendUntilStored(AdminClient admin, Terminal terminal) throws IOException, InterruptedException {
        boolean sent = false;
        for (int attempt = 0; ; attempt++) {
            boolean repeatable = true;
            try {
                repeatable = dropsDuplicates(admin) && isRegularFile();
                if (sent && !repeatable) {
                    throw new Refusal(CONFLICT, "The guard of " + table + " no longer drops duplicates");
                }
                if (!sent) {
                    checkHeader(admin);
                }
                boolean again = sent;
                sent = true;
                JsonNode summary = send(admin, terminal);
                if (again) {
                    terminal.complain("rows that an earlier attempt stored are counted as duplicates");
                }
                return summary;
            } catch (IOException failure) {
                if (!repeatable || attempt == retries || !isTransient(failure)) {
                    throw sent
                            ? new IOException(failure.getMessage() + "\n" + advice(failure, repeatable), failure)
                            : failure;
                }
                long seconds = Math.min(MAX_PAUSE_SECONDS, 1L << Math.min(attempt, Byte.SIZE));
                terminal.complain(failure.getMessage() + "; trying again in " + seconds + " s");
                Thread.sleep(seconds * 1000);
            }
        }
    }

    /** Refuses a file whose header ClickHouse would store as a row. */
    private void checkHeader(AdminClient admin) throws IOException {
        if (format == null || !format.matches("CSV|TSV") || isLayoutGiven || !isRegularFile()) {
            return;
        }
        DelimitedFile text;
        try {
            text = DelimitedFile.read(file, format, compression);
        } catch (IOException unreadable) {
            throw new Refusal(400, "Cannot load " + file + ": " + unreadable.getMessage());
        }
        TableName name = tableName(table);
        String sql =
                "SELECT name FROM system.columns WHERE database = %s AND table = %s ORDER BY position FORMAT TSVRaw"
                        .formatted(Sql.literal(name.database()), Sql.literal(name.table()));
        Optional<String> problem =
                text.problem(admin.gateway().text(Request.of(sql)).lines().toList());
        if (problem.isPresent()) {
            throw new Refusal(400, "Cannot load " + file + ": " + problem.get());
        }
        text.settings().forEach(settings::putIfAbsent);
    }

    private boolean isRegularFile() {
        return !file.equals(STANDARD_INPUT) && Files.isRegularFile(file);
    }

    private static String advice(IOException failure, boolean repeatable) {
        if (failure instanceof ClickHouseException error && error.status() == CONFLICT) {
            return "The other rows are stored. To store these too, load the file with --reload.";
        }
        return "Some rows may have been stored." + (repeatable ? " Loading the file again is safe." : "");
    }

    private boolean dropsDuplicates(AdminClient admin) throws IOException {
        try {
            JsonNode status = admin.get(pathOf(table));
            return status.path("mode").asText().equals("enforce") && !status.has("primaryKey");
        } catch (Refusal refusal) {
            throw refusal.status == 404
                    ? new Refusal(404, refusal.getMessage() + "; first run: hapax guard " + table + " --key COLUMN")
                    : refusal;
        }
    }

    private static boolean isTransient(IOException failure) {
        if (failure instanceof ClickHouseException error) {
            return error.status() != CONFLICT && error.isTransient();
        }
        return !(failure instanceof Refusal refusal) || refusal.status == 503;
    }

    private JsonNode send(AdminClient admin, Terminal terminal) throws IOException {
        try (var progress = new Progress(terminal, "Loading " + file.getFileName(), LoadCommand::megabytes)) {
            Request insert = Request.of("INSERT INTO " + tableName(table).quoted() + " FORMAT " + format)
                    .with(settings)
                    .with(reload ? Map.of(InsertFormat.RELOAD, "1") : Map.of())
                    .timeout(TIMEOUT)
                    .body(out -> copy(out, progress));
            try (Reply reply = admin.gateway()
                    .send(compression == null ? insert : insert.header("Content-Encoding", compression))) {
                reply.body().readAllBytes();
                reply.headers().getAll("X-Hapax-Warning").forEach(warning -> terminal.complain("warning: " + warning));
                return Json.MAPPER.readTree(reply.header("X-Hapax-Summary")
                        .orElseThrow(
                                () -> new Refusal(CONFLICT, "The table was released meanwhile; all rows were stored")));
            }
        }
    }

    private void copy(OutputStream out, Progress progress) throws IOException {
        long size = isRegularFile() ? Files.size(file) : 0;
        try (InputStream in = file.equals(STANDARD_INPUT) ? System.in : Files.newInputStream(file)) {
            var chunk = new byte[64 << 10];
            long copied = 0;
            for (int length = in.read(chunk); length >= 0; length = in.read(chunk)) {
                out.write(chunk, 0, length);
                copied += length;
                progress.update(copied, size);
            }
        }
    }

    private static String megabytes(long bytes) {
        return String.format(Locale.ROOT, "%,.1f MB", bytes / 1e6);
    }
}
