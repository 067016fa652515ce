package io.hapax.embedded;

import com.sun.jna.Platform;
import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.Base64;
import java.util.Optional;
import java.util.zip.GZIPInputStream;
import org.apache.commons.codec.digest.DigestUtils;
import org.apache.commons.compress.archivers.tar.TarArchiveEntry;
import org.apache.commons.compress.archivers.tar.TarArchiveInputStream;
import org.apache.commons.io.file.PathUtils;

/**
 * Keeps chDB in the user's cache directory. A file under its final name is whole and checked: it is made in a scratch
 * directory, under a lock that other processes and threads respect, and then renamed.
 */
record ChdbCache(Path directory, Npm npm) {
    private static final String LIBRARY_ENTRY = "package/libchdb.so";
    private static final int BUFFER_BYTES = 1 << 16;

    /** A file lock belongs to the whole process, so its threads take turns here first. */
    private static final Object THREAD_LOCK = new Object();

    /** Makes a file in the given empty directory. Returns empty if the file is not available. */
    interface Maker {
        Optional<Path> make(Path scratch) throws IOException, InterruptedException;
    }

    interface Step<T> {
        T run() throws IOException, InterruptedException;
    }

    static ChdbCache ofThisUser() {
        Path caches = variable("XDG_CACHE_HOME")
                .map(Path::of)
                .orElseGet(() -> Path.of(
                        variable("HOME").orElse(System.getProperty("user.home")),
                        Platform.isMac() ? "Library/Caches" : ".cache"));
        Path directory = caches.resolve("hapax/chdb-" + ChdbBuild.VERSION).toAbsolutePath();
        return new ChdbCache(directory, new Npm(variable(Npm.REGISTRY_VARIABLE)));
    }

    boolean holds(ChdbBuild build) {
        return holds(libraryName(build));
    }

    boolean holds(String name) {
        return Files.exists(directory.resolve(name));
    }

    /** The build's library, fetched if need be; empty if the registry does not offer it. */
    Optional<Path> library(ChdbBuild build) throws IOException, InterruptedException {
        return file(libraryName(build), scratch -> {
            Optional<Path> archive = npm.download(build.packageSpec(), scratch);
            if (archive.isPresent() && build.integrity().isPresent()) {
                verify(archive.get(), build);
            }
            return archive.isEmpty() ? archive : Optional.of(unpack(archive.get(), build));
        });
    }

    Optional<Path> file(String name, Maker maker) throws IOException, InterruptedException {
        Path file = directory.resolve(name);
        return Files.exists(file)
                ? Optional.of(file)
                : exclusively(() -> Files.exists(file) ? Optional.of(file) : make(file, maker));
    }

    /** Runs while no other process or thread sets this cache up. The step must not call {@link #file}. */
    @SuppressWarnings("try") // The lock is only held.
    <T> T exclusively(Step<T> step) throws IOException, InterruptedException {
        Path lockFile = Files.createDirectories(directory).resolve("lock");
        synchronized (THREAD_LOCK) {
            try (var channel = FileChannel.open(lockFile, StandardOpenOption.CREATE, StandardOpenOption.WRITE);
                    var lock = channel.lock()) {
                return step.run();
            }
        }
    }

    private Optional<Path> make(Path file, Maker maker) throws IOException, InterruptedException {
        // Removing the parent also removes whatever an interrupted fetch left behind.
        Path unfinished = Files.createDirectories(directory.resolve("unfinished"));
        try {
            Optional<Path> made = maker.make(Files.createTempDirectory(unfinished, null));
            if (made.isEmpty()) {
                return made;
            }
            try (var channel = FileChannel.open(made.get(), StandardOpenOption.WRITE)) {
                channel.force(true);
            }
            return Optional.of(Files.move(made.get(), file, StandardCopyOption.ATOMIC_MOVE));
        } finally {
            PathUtils.deleteDirectory(unfinished);
        }
    }

    private static void verify(Path archive, ChdbBuild build) throws IOException {
        try (InputStream in = Files.newInputStream(archive)) {
            String integrity = "sha512-" + Base64.getEncoder().encodeToString(DigestUtils.sha512(in));
            if (!integrity.equals(build.integrity().orElseThrow())) {
                throw new EngineException("The registry's " + build.packageSpec()
                        + " is not the pinned package: its hash is " + integrity);
            }
        }
    }

    private static Path unpack(Path archive, ChdbBuild build) throws IOException {
        try (InputStream in = Files.newInputStream(archive);
                var tar = new TarArchiveInputStream(
                        new BufferedInputStream(new GZIPInputStream(in, BUFFER_BYTES), BUFFER_BYTES))) {
            for (TarArchiveEntry entry = tar.getNextEntry(); entry != null; entry = tar.getNextEntry()) {
                if (entry.getName().equals(LIBRARY_ENTRY)) {
                    Path library = archive.resolveSibling(libraryName(build));
                    Files.copy(tar, library);
                    return library;
                }
            }
        }
        throw new EngineException(build.packageSpec() + " holds no " + LIBRARY_ENTRY);
    }

    private static String libraryName(ChdbBuild build) {
        return "libchdb-" + build.platform() + ".so";
    }

    private static Optional<String> variable(String name) {
        return Optional.ofNullable(System.getenv(name)).filter(value -> !value.isBlank());
    }
}
