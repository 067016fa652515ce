package io.hapax.embedded;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.udf.LocalFiles;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.UUID;
import java.util.stream.Stream;
import org.apache.commons.codec.digest.DigestUtils;
import org.apache.commons.io.IOUtils;

/** The files of one engine: its password, its configuration, its data and its log. */
record EngineDirectory(Path root, String password) {
    private static final String WORKING_DIRECTORY = "work";

    static final String USER = "hapax";
    static final String FUNCTIONS = "functions";
    static final List<String> READ_BY_ENGINE = List.of("config.xml", "config.d", "users.xml", "users.d", FUNCTIONS);
    static final List<String> WRITTEN_BY_ENGINE = List.of("data", WORKING_DIRECTORY);

    /** Creates what is missing and rewrites the configuration. The password and the data stay. */
    static EngineDirectory prepare(Path directory, EmbeddedClickHouse.Options options) throws IOException {
        Path root = Files.createDirectories(directory).toRealPath();
        Files.setPosixFilePermissions(root, PosixFilePermissions.fromString("rwx------"));
        Files.createDirectories(root.resolve(WORKING_DIRECTORY));
        Files.createDirectories(root.resolve(FUNCTIONS));
        String password = readOrCreatePassword(root.resolve("password"));

        write(root.resolve("config.xml"), resource("config.xml"));
        write(root.resolve("users.xml"), resource("users.xml").replace("{digest}", DigestUtils.sha256Hex(password)));
        write(root.resolve("config.d/options.xml"), document(options.extraConfig()));
        write(root.resolve("users.d/options.xml"), document(options.extraUsers()));
        write(root.resolve("data/user_defined/function_file.sql"), resource("function_file.sql"));
        try (var sqlFunctions = Files.newDirectoryStream(root.resolve(FUNCTIONS), "function_*.sql")) {
            for (Path file : sqlFunctions) {
                write(root.resolve("data/user_defined").resolve(file.getFileName()), Files.readString(file));
            }
        }

        Path defaultDatabase = root.resolve("data/metadata/default.sql");
        if (Files.notExists(defaultDatabase)) {
            write(defaultDatabase, "ATTACH DATABASE _ UUID '" + UUID.randomUUID() + "' ENGINE = Atomic\n");
        }
        return new EngineDirectory(root, password);
    }

    /** Whether someone has put accounts, or changes to accounts, beside the generated ones. */
    static boolean hasOwnAccounts(Path directory) throws IOException {
        Path users = directory.resolve("users.d");
        if (!Files.isDirectory(users)) {
            return false;
        }
        try (Stream<Path> files = Files.list(users)) {
            return files.anyMatch(file -> !file.endsWith("options.xml"));
        }
    }

    /** The engine lets SQL read and write files in this directory, so it holds nothing of value. */
    Path workingDirectory() {
        return root.resolve(WORKING_DIRECTORY);
    }

    /** The arguments that point {@code clickhouse local} at these files. */
    List<String> arguments() {
        return List.of(
                "--config-file=" + root.resolve("config.xml"), "--path=" + root.resolve("data"), "--database=default");
    }

    Path log() {
        return root.resolve("engine.log");
    }

    String logFrom(long offset) throws IOException {
        try (InputStream in = Files.newInputStream(log())) {
            in.skipNBytes(offset);
            return new String(in.readAllBytes(), UTF_8).strip();
        }
    }

    private static String readOrCreatePassword(Path file) throws IOException {
        if (Files.notExists(file)) {
            write(file, LocalFiles.newPassword());
        }
        String password = Files.readString(file).strip();
        if (!password.matches("\\p{Alnum}{16,}")) {
            throw new EngineException(
                    file + " must hold 16 or more letters and digits. Delete it to get a new password.");
        }
        return password;
    }

    private static void write(Path file, String text) throws IOException {
        if (Files.notExists(file) || !Files.readString(file).equals(text)) {
            LocalFiles.replace(file, text.getBytes(UTF_8), "rw-------");
        }
    }

    private static String document(String elements) {
        return "<clickhouse>" + elements + "</clickhouse>\n";
    }

    static String resource(String name) throws IOException {
        return IOUtils.resourceToString("/io/hapax/embedded/" + name, UTF_8);
    }
}
