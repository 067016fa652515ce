package io.hapax.faults;

import static io.hapax.testing.GatewayCalls.patiently;
import static io.hapax.testing.Usage.range;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.hapax.testing.FileDamage;
import io.hapax.testing.Reply;
import io.hapax.testing.Usage;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Random;
import org.apache.commons.io.file.PathUtils;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;

/** The gateway's files are a cache. */
class GatewayFilesTest {
    private static final Path PRLIMIT = Path.of("/usr/bin/prlimit");
    private static final int BATCH = 50;

    @RegisterExtension
    static final Rig rig = new Rig();

    @AfterEach
    void leaveNoGuards() {
        rig.stopAndForgetGuards();
    }

    @Test
    void deletedTruncatedCorruptedAndStaleFilesAreLoadedAgainFromClickHouse(@TempDir Path old) throws IOException {
        rig.start();
        Usage usage = rig.guard(Usage.create(rig.engine()));
        Path files = rig.filesOf(usage);
        int sent = BATCH;
        usage.store(rig, range(0, sent));
        PathUtils.copyDirectory(files, old);

        for (FileDamage damage : FileDamage.values()) {
            rig.stop();
            damage.apply(files, new Random(1));
            sent = restartAndExtend(usage, sent);
        }
        rig.stop();
        PathUtils.cleanDirectory(files);
        PathUtils.copyDirectory(old, files);
        sent = restartAndExtend(usage, sent);

        PathUtils.deleteDirectory(rig.data().resolve("keys"));
        rig.deliver(usage, range(0, sent + 2000));
        rig.assertExact(usage, range(0, sent + 2000));
    }

    @Test
    void aFullDiskRefusesNewKeysUntilThereIsRoom() throws Exception {
        assumeTrue(Files.isExecutable(PRLIMIT), "prlimit stands in for a full disk");
        long pid = rig.startProcess().pid();
        Usage usage = rig.guard(Usage.create(rig.engine()));
        usage.store(rig, range(0, BATCH));

        limitFileSize(pid, "1");
        // On a busy machine the first 503 may only say that the guard is reopening its files.
        patiently().until(() -> {
            Reply refused = usage.send(rig, range(0, 5000));
            assertThat(refused.status()).as("%s", refused).isEqualTo(503);
            return refused.text().contains("File too large");
        });
        assertThat(usage.stored()).isEqualTo(range(0, BATCH));

        limitFileSize(pid, "unlimited");
        rig.deliver(usage, range(0, 5000));
        rig.assertExact(usage, range(0, 5000));
    }

    private static int restartAndExtend(Usage usage, int sent) {
        rig.start();
        assertThat(usage.store(rig, range(0, sent + BATCH))).isEqualTo(BATCH);
        assertThat(rig.activity(usage, "rebuilds")).isZero();
        return sent + BATCH;
    }

    private static void limitFileSize(long pid, String bytes) throws IOException, InterruptedException {
        Process prlimit = new ProcessBuilder(PRLIMIT.toString(), "--pid=" + pid, "--fsize=" + bytes + ":").start();
        assertThat(prlimit.waitFor()).isZero();
    }
}
