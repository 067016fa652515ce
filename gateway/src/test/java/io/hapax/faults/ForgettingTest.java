package io.hapax.faults;

import static io.hapax.testing.GatewayCalls.patiently;
import static io.hapax.testing.Usage.range;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.StoredKeys;
import io.hapax.testing.TestEngine;
import io.hapax.testing.Usage;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.UUID;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** A table that remembers its keys for a window. */
class ForgettingTest {
    @RegisterExtension
    static final Rig rig = new Rig();

    private final TestEngine engine = rig.engine();

    @Test
    void keysLeaveMemoryFilesAndClickHouseOnceTheirWindowHasPassed() throws IOException {
        rig.start();
        Usage usage = Tables.withoutView(engine);
        rig.guardWith(usage.table(), new JsonObject("{\"key\": [\"id\"], \"remember\": \"6s\"}"));
        String ofGuards = "guard != toUUID('%s')".formatted(new UUID(0, 0));
        int others = StoredKeys.read(engine::query, ofGuards).size();
        usage.store(rig, range(0, 6));
        assertThat(usage.store(rig, range(0, 6))).isZero();
        rig.stop();
        assertThat(StoredKeys.read(engine::query, ofGuards)).hasSize(others + 6);
        rig.start();

        patiently().until(() -> StoredKeys.read(engine::query, ofGuards).size() == others);
        patiently().until(() -> !Files.exists(rig.filesOf(usage).resolve("extents")));

        assertThat(rig.status(usage.table()).getInteger("keys")).isZero();
        assertThat(usage.store(rig, List.of(0))).isOne();
        assertThat(usage.store(rig, List.of(0))).isZero();
        assertThat(usage.stored()).containsExactly(0, 0, 1, 2, 3, 4, 5);
    }
}
