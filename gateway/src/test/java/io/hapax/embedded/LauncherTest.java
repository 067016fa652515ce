package io.hapax.embedded;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.FileTime;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The {@code hapax} script, on a PATH where scripts that report their calls stand in for Java and Maven. */
class LauncherTest {
    private static final String BUILDING = "hapax: building";

    private final Map<String, String> environment = new HashMap<>();
    private Path home;
    private Path bin;
    private long lastPid;

    @BeforeEach
    void layOutCheckout(@TempDir Path directory) throws IOException {
        home = Files.createDirectory(directory.toRealPath().resolve("my hapax"));
        bin = Files.createDirectory(directory.resolve("bin"));
        Files.copy(Path.of("../hapax"), home.resolve("hapax"), StandardCopyOption.COPY_ATTRIBUTES);
        for (String file : List.of("pom.xml", "gateway/pom.xml", "gateway/src/main/A.java", "schema/1.sql")) {
            write(home.resolve(file), "");
        }
        for (String tool : "bash cat dirname find ln mkdir readlink rm sleep touch".split(" ", -1)) {
            script(bin.resolve(tool), "exec '" + Programs.find(tool).orElseThrow() + "' \"$@\"");
        }
        Files.createSymbolicLink(bin.resolve("hapax"), Path.of("../my hapax/hapax"));
        installJava(bin, "17.0.15");
        script(bin.resolve("mvn"), "mkdir -p gateway/target/lib; touch gateway/target/hapax.jar");
        environment.put("PATH", bin.toString());
    }

    @Test
    void becomesTheJvmWithTheArgumentsUntouched() throws Exception {
        environment.put("HAPAX_JAVA_OPTS", "-Xmx1g -Dany=*");

        String output = launch(0, "serve", "--data", "a b", "*");

        assertThat(output)
                .contains("pid " + lastPid + " ")
                .doesNotContain("unsafe")
                .endsWith("[-Xmx1g][-Dany=*][-cp][" + home
                        + "/gateway/target/hapax.jar][io.hapax.cli.Main][serve][--data][a b][*]");
    }

    @Test
    void buildsOnlyWhatIsMissingOrStale() throws Exception {
        assertThat(launch(0)).contains(BUILDING);
        assertThat(launch(0)).doesNotContain(BUILDING);

        Files.setLastModifiedTime(home.resolve("gateway/target/hapax.jar"), FileTime.fromMillis(0));

        assertThat(launch(0)).contains(BUILDING);
    }

    @Test
    void showsAFailedBuildAndNeverRunsWhatItLeft() throws Exception {
        script(bin.resolve("mvn"), "mkdir -p gateway/target/lib; touch gateway/target/hapax.jar; echo broken; exit 1");

        assertThat(List.of(launch(1), launch(1)))
                .allSatisfy(output -> assertThat(output).contains("broken", "the build failed"));
    }

    @Test
    void runsAReleaseWithoutMavenOnTheJavaOfJavaHome() throws Exception {
        Files.delete(bin.resolve("mvn"));
        assertThat(launch(1)).contains("Maven is needed");

        write(home.resolve("lib/hapax.jar"), "");
        installJava(home.resolve("jdk/bin"), "25");
        environment.put("JAVA_HOME", home.resolve("jdk").toString());

        assertThat(launch(0)).contains("[--sun-misc-unsafe-memory-access=allow][-cp][" + home + "/lib/*]");
    }

    @Test
    void saysWhatIsWrongWithJava() throws Exception {
        installJava(bin, "1.8.0_392");
        assertThat(launch(1)).contains("17 or later", "is Java 8");

        Files.delete(bin.resolve("java"));
        assertThat(launch(1)).contains("17 or later", "Install it");

        environment.put("JAVA_HOME", home.toString());
        assertThat(launch(1)).contains("JAVA_HOME is " + home);
    }

    private String launch(int expectedStatus, String... arguments) throws IOException, InterruptedException {
        List<String> command = new ArrayList<>(List.of(bin.resolve("hapax").toString()));
        command.addAll(List.of(arguments));
        ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
        builder.environment().clear();
        builder.environment().putAll(environment);
        Process process = builder.start();
        lastPid = process.pid();
        String output = new String(process.getInputStream().readAllBytes(), UTF_8);
        assertThat(process.waitFor()).as("%s", output).isEqualTo(expectedStatus);
        return output;
    }

    private static void installJava(Path directory, String version) throws IOException {
        script(directory.resolve("java"), """
                if [ "$1" = -version ]; then echo 'openjdk version "VERSION"' >&2; exit; fi
                printf 'pid %s ' $$; printf '[%s]' "$@"
                """.replace("VERSION", version));
    }

    private static void script(Path file, String body) throws IOException {
        Files.setPosixFilePermissions(write(file, "#!/bin/sh\n" + body), PosixFilePermissions.fromString("rwx------"));
    }

    private static Path write(Path file, String text) throws IOException {
        Files.createDirectories(file.getParent());
        return Files.writeString(file, text);
    }
}
