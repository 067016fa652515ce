package io.hapax.embedded;

import com.sun.jna.Platform;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs the x86-64 build under qemu-user when the registry has no build for this CPU. */
record Emulation(ChdbCache cache) {
    private static final Logger LOG = LoggerFactory.getLogger(Emulation.class);

    private static final String QEMU = "qemu-x86_64";
    private static final String COMPILER = "x86_64-linux-gnu-gcc";
    private static final Path LIBC = Path.of("/usr/x86_64-linux-gnu/lib");
    private static final List<String> PACKAGES = List.of("qemu-user", "gcc-x86-64-linux-gnu", "libc6-dev-amd64-cross");
    private static final String HOST = "emulated-host";

    /** Whether an earlier start fell back, so that the registry need not be asked again. */
    boolean isSetUp() {
        return cache.holds(HOST);
    }

    List<String> commandInPlaceOf(ChdbBuild missing) throws IOException, InterruptedException {
        if (!Platform.isLinux() || missing.equals(ChdbBuild.LINUX_X64)) {
            throw notOffered(missing);
        }
        // Two first starts must not both run apt-get, nor may one use what the other has half installed.
        Path qemu = cache.exclusively(this::installTools);
        Path library = cache.library(ChdbBuild.LINUX_X64).orElseThrow(() -> notOffered(ChdbBuild.LINUX_X64));
        Path host = cache.file(HOST, Emulation::buildHost).orElseThrow();
        LOG.warn("The embedded ClickHouse is the x86-64 build under qemu-user: correct, but many times slower");
        return Sandbox.around(List.of(
                qemu.toString(), "-cpu", "max", "-E", "LD_LIBRARY_PATH=" + LIBC, host.toString(), library.toString()));
    }

    /** Returns the emulator. */
    private Path installTools() throws IOException, InterruptedException {
        boolean canBuildHost = Programs.find(COMPILER).isPresent() && Files.exists(LIBC.resolve("libc.so"));
        if (Programs.find(QEMU).isEmpty() || !(isSetUp() || canBuildHost)) {
            Programs.install(
                    "No ClickHouse build is available for this CPU, so the x86-64 one must be emulated.", PACKAGES);
        }
        return Programs.find(QEMU).orElseThrow();
    }

    /** The host names its own loader: qemu's {@code -L} would also redirect the engine's paths. */
    private static Optional<Path> buildHost(Path scratch) throws IOException, InterruptedException {
        Path source = Files.writeString(scratch.resolve("host.c"), EngineDirectory.resource("emulated-host.c"));
        Path host = scratch.resolve(HOST);
        String linking = "-Wl,--dynamic-linker=" + LIBC.resolve("ld-linux-x86-64.so.2");
        Programs.runOrFail(List.of(COMPILER, source.toString(), "-o", host.toString(), linking, "-ldl"));
        return Optional.of(host);
    }

    private static EngineException notOffered(ChdbBuild build) {
        return new EngineException("The npm registry does not offer " + build.packageSpec() + ". Name another in "
                + Npm.REGISTRY_VARIABLE + ", put `clickhouse` on the PATH, or name a server with --clickhouse.");
    }
}
