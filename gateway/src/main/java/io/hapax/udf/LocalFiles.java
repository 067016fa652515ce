package io.hapax.udf;

import static java.nio.file.StandardOpenOption.SYNC;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.PosixFilePermissions;
import org.apache.commons.lang3.RandomStringUtils;

/** Helps to write the files from which a child process runs. */
public final class LocalFiles {
    private LocalFiles() {}

    /** The jar or directory that the class was loaded from. */
    public static Path locationOf(Class<?> type) {
        return Path.of(URI.create(
                type.getProtectionDomain().getCodeSource().getLocation().toString()));
    }

    public static String newPassword() {
        return RandomStringUtils.secure().next(48, "0123456789abcdef");
    }

    /** Replaces the file atomically. It keeps its owner, who may be ClickHouse's user. */
    public static void replace(Path file, byte[] content, String permissions) throws IOException {
        Path draft = Files.createTempFile(Files.createDirectories(file.getParent()), null, ".tmp");
        Files.write(draft, content, WRITE, SYNC);
        Files.setPosixFilePermissions(draft, PosixFilePermissions.fromString(permissions));
        if (Files.exists(file)) {
            Files.setOwner(draft, Files.getOwner(file));
        }
        Files.move(draft, file, StandardCopyOption.ATOMIC_MOVE);
    }
}
