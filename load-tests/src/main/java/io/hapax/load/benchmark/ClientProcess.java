package io.hapax.load.benchmark;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.load.micro.Sample;
import io.hapax.load.rig.Endpoint;
import io.hapax.load.rig.Rig;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.UUID;

/**
 * A running program that inserts rows of {@link Sample#PLAIN} through the official client of its language. Its arguments
 * are the URL, database, table and rows of a batch. For each line of input it inserts a batch, whose keys begin with that
 * line, and prints the number of rows. It ends with its input.
 */
final class ClientProcess implements Sender {
    /** With the row's number, a key is as long as a UUID. */
    private static final int PREFIX_CHARS = 30;

    private final Process process;

    /** {@code load-tests/run} builds those whose toolchain it finds. */
    enum Language {
        PYTHON("Python client, as Native", "python/bin/python", "gateway/src/test/clients/python/load.py"),
        GO("Go client, as Native", "go/load"),
        RUST("Rust client, as RowBinary", "rust/release/load");

        final String title;
        private final Path program;

        @SuppressWarnings("ImmutableEnumChecker") // The list is unmodifiable.
        private final List<String> scripts;

        Language(String title, String program, String... scripts) {
            this.title = title;
            this.program = Rig.home().resolve("load-tests/target").resolve(program);
            this.scripts = List.of(scripts);
        }

        boolean isBuilt() {
            return Files.isExecutable(program);
        }
    }

    ClientProcess(Language language, Endpoint target, TableName table, int rows) throws IOException {
        var builder = new ProcessBuilder(language.program.toString())
                .directory(Rig.home().toFile())
                .redirectError(ProcessBuilder.Redirect.INHERIT);
        builder.command().addAll(language.scripts);
        builder.command()
                .addAll(List.of(target.url().toString(), table.database(), table.table(), String.valueOf(rows)));
        builder.environment().putAll(target.environment());
        process = builder.start();
    }

    @Override
    public int send() throws IOException {
        process.outputWriter(UTF_8)
                .append(UUID.randomUUID().toString(), 0, PREFIX_CHARS)
                .append('\n')
                .flush();
        String rows = process.inputReader(UTF_8).readLine();
        if (rows == null) {
            throw new IOException("The client has ended; see its error above");
        }
        return Integer.parseInt(rows);
    }

    @Override
    public void close() {
        process.destroy();
    }
}
