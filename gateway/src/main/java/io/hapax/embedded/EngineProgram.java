package io.hapax.embedded;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A command that takes the arguments of {@code clickhouse local}. */
record EngineProgram(List<String> command, boolean emulated) {
    private static final Logger LOG = LoggerFactory.getLogger(EngineProgram.class);

    /** The release of the pinned chDB. The restrictions in {@code users.xml} are untested on older ones. */
    private static final Runtime.Version OLDEST_RELEASE = Runtime.Version.parse("26.7");

    private static final Pattern RELEASE = Pattern.compile("version ([1-9]\\d*\\.[1-9]\\d*)");

    /** The best that this machine offers: an installed ClickHouse, chDB for this CPU, or chDB emulated. */
    static EngineProgram locate() throws IOException, InterruptedException {
        Optional<Path> installed = Programs.find("clickhouse");
        if (installed.isPresent() && isRecent(installed.get())) {
            LOG.info("The embedded ClickHouse is {}", installed.get());
            return new EngineProgram(List.of(installed.get().toString(), "local"), false);
        }
        ChdbCache cache = ChdbCache.ofThisUser();
        ChdbBuild build = ChdbBuild.ofThisMachine();
        Emulation emulation = new Emulation(cache);
        Optional<Path> library = !cache.holds(build) && emulation.isSetUp() ? Optional.empty() : cache.library(build);
        if (library.isPresent()) {
            return new EngineProgram(
                    ChildJvm.command(ChdbHost.class, List.of(library.get().toString())), false);
        }
        return new EngineProgram(emulation.commandInPlaceOf(build), true);
    }

    static boolean isRecent(Path clickhouse) throws IOException, InterruptedException {
        Matcher release = RELEASE.matcher(Programs.run(List.of(clickhouse.toString(), "local", "--version"))
                .output());
        if (release.find() && Runtime.Version.parse(release.group(1)).compareTo(OLDEST_RELEASE) >= 0) {
            return true;
        }
        LOG.info("Ignoring {}: the embedded ClickHouse must be {} or later", clickhouse, OLDEST_RELEASE);
        return false;
    }
}
