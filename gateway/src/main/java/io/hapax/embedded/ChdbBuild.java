package io.hapax.embedded;

import com.sun.jna.Platform;
import java.util.Optional;

/**
 * One platform's npm package of chDB, which is ClickHouse built as a library.
 *
 * @param integrity the package's pinned hash; without one, npm checks it against the registry's
 */
record ChdbBuild(String platform, Optional<String> integrity) {
    static final String VERSION = "26.7.3-stable.1";

    static final ChdbBuild LINUX_X64 = new ChdbBuild(
            "linux-x64-gnu",
            Optional.of(
                    "sha512-XP97mMqnc5tZpKQywR8N7cLTsHNiTmHr30pC5mzo3jWmukjKn2IBa60c2B/gWUNcuFjOMjWoorQICCqBVj5wpw=="));

    static ChdbBuild ofThisMachine() {
        String cpu = switch (Platform.ARCH) {
            case "x86-64" -> "x64";
            case "aarch64" -> "arm64";
            default -> Platform.ARCH;
        };
        if (Platform.isLinux()) {
            return cpu.equals("x64") ? LINUX_X64 : new ChdbBuild("linux-" + cpu + "-gnu", Optional.empty());
        }
        if (Platform.isMac()) {
            return new ChdbBuild("darwin-" + cpu, Optional.empty());
        }
        throw new EngineException(
                "The embedded ClickHouse runs on Linux and macOS only. Name a server with --clickhouse.");
    }

    String packageSpec() {
        return "@chdb/lib-" + platform + "@" + VERSION;
    }
}
