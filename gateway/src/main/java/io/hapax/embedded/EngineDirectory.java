package io.hapax.embedded;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.security.SecureRandom;
import java.util.HexFormat;
import java.util.List;
import java.util.Objects;
import java.util.UUID;
import java.util.stream.Stream;
import org.apache.commons.codec.digest.DigestUtils;

/** The files of one engine: its password, its configuration, its data and its log. */
final class EngineDirectory {
    private static final String WORKING_DIRECTORY = "work";

    static final String USER = "hapax";
    static final String FUNCTIONS = "functions";
    static final List<String> READ_BY_ENGINE = List.of("config.xml", "config.d", "users.xml", "users.d", FUNCTIONS);
    static final List<String> WRITTEN_BY_ENGINE = List.of("data", WORKING_DIRECTORY);

    private static final int PASSWORD_BYTES = 24;

    private final Path root;
    private final String password;

    private EngineDirectory(Path root, String password) {
        this.root = root;
        this.password = password;
    }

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

    Path root() {
        return root;
    }

    /** Where the engine does check a path that SQL names, it allows this directory. So nothing of value is in it. */
    Path workingDirectory() {
        return root.resolve(WORKING_DIRECTORY);
    }

    String password() {
        return password;
    }

    /** What points {@code clickhouse local} at these files. */
    List<String> arguments() {
        return List.of(
                "--config-file=" + root.resolve("config.xml"), "--path=" + root.resolve("data"), "--database=default");
    }

    Path log() {
        return root.resolve("engine.log");
    }

    long logSize() throws IOException {
        return Files.exists(log()) ? Files.size(log()) : 0;
    }

    String logFrom(long offset) throws IOException {
        try (InputStream in = Files.newInputStream(log())) {
            in.skipNBytes(offset);
            return new String(in.readAllBytes(), UTF_8).strip();
        }
    }

    void appendToLog(String line) throws IOException {
        Files.writeString(log(), line + "\n", StandardOpenOption.APPEND);
    }

    private static String readOrCreatePassword(Path file) throws IOException {
        if (Files.notExists(file)) {
            byte[] random = new byte[PASSWORD_BYTES];
            new SecureRandom().nextBytes(random);
            write(file, HexFormat.of().formatHex(random));
        }
        String password = Files.readString(file).strip();
        if (!password.matches("\\p{Alnum}{16,}")) {
            throw new EngineException(
                    file + " must hold 16 or more letters and digits. Delete it to get a new password.");
        }
        return password;
    }

    /** Replaces the file in one step, with one that only this user can read. */
    private static void write(Path file, String text) throws IOException {
        if (Files.exists(file) && Files.readString(file).equals(text)) {
            return;
        }
        Path draft = Files.createTempFile(Files.createDirectories(file.getParent()), null, ".tmp");
        Files.writeString(draft, text, StandardOpenOption.WRITE, StandardOpenOption.SYNC);
        Files.move(draft, file, StandardCopyOption.ATOMIC_MOVE);
    }

    private static String document(String elements) {
        return "<clickhouse>" + elements + "</clickhouse>\n";
    }

    static String resource(String name) throws IOException {
        try (InputStream in = Objects.requireNonNull(EngineDirectory.class.getResourceAsStream(name), name)) {
            return new String(in.readAllBytes(), UTF_8);
        }
    }
}
