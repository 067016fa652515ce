package io.hapax.kafka;

import static io.hapax.testing.GatewayCalls.patiently;
import static io.hapax.testing.Usage.range;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.embedded.EmbeddedClickHouse;
import io.hapax.testing.Capability;
import io.hapax.testing.GatewayProcess;
import io.hapax.testing.Needs;
import io.hapax.testing.Signal;
import io.hapax.testing.TestEngine;
import io.hapax.testing.Usage;
import io.hapax.udf.Connection;
import io.hapax.udf.Installation;
import io.vertx.core.json.JsonObject;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** One story, since three gateway processes are dear. The table's view calls a function that writes a primary-key table. */
@Needs(Capability.EMBEDDED)
@Tag("long")
class TakeOverTest {
    private static final String IDS = "default.ids";

    @TempDir
    Path directory;

    private final List<GatewayProcess> gateways = new ArrayList<>();

    @AfterEach
    void stop() {
        gateways.forEach(GatewayProcess::close);
    }

    @Test
    void aSourceAFunctionAndAPrimaryKeyTableOutlastAFrozenOwnerAndAKilledOne() throws Exception {
        Path home = directory.resolve("engine");
        var functions = new Installation(EmbeddedClickHouse.functionsIn(home), Installation.ownJava());
        functions.writeFunctions();
        try (var engine = TestEngine.own(home)) {
            for (int i = 0; i < 3; i++) {
                gateways.add(new GatewayProcess(engine, engine.url(), directory.resolve("gateway-" + i)));
            }
            functions.connect(new Connection(
                    gateways.stream().map(GatewayProcess::url).toList(), engine.user(), engine.password(), ""));
            gateways.get(0).query("""
                    CREATE TABLE ids (k STRING, id BIGINT, PRIMARY KEY (k) NOT ENFORCED)
                    WITH ('auto-increment.fields' = 'id', 'bucket.num' = '1')""");
            var usage = new Usage(engine, "default");
            engine.query(
                    "CREATE TABLE usage (id String, part UInt8, amount UInt64) ENGINE = MergeTree ORDER BY amount");
            engine.query(
                    "CREATE MATERIALIZED VIEW numbered ENGINE = MergeTree ORDER BY n AS SELECT id, hapax_id('default.ids', id) AS n FROM usage");
            gateways.get(1).guard(usage.table(), "id");
            TestSource source = TestSource.into(otherThan(ownerOf(usage.table())), usage.table(), 2);
            source.send(0, 50);
            source.start(source.definition(JsonObject.of("session.timeout.ms", 5000)));
            assertThat(source.awaitDrained().getString("state"))
                    .as("asked of the owner")
                    .isEqualTo("running");

            GatewayProcess frozen = ownerOf(usage.table());
            frozen.signal(Signal.STOP);
            source = source.through(otherThan(frozen));
            source.send(25, 100);
            patiently().until(() -> usage.stored().size() >= 100);
            frozen.signal(Signal.CONT);
            patiently().until(() -> usage.send(frozen, range(90, 110)).status() == 200);

            GatewayProcess killed = ownerOf(IDS);
            killed.kill();
            gateways.remove(killed);
            source = source.through(gateways.get(0));
            source.send(100, 150);
            patiently().until(() -> usage.stored().size() >= 150);
            source.rewind("start").orFail();
            source.awaitDrained();

            assertThat(usage.stored()).isEqualTo(range(0, 150));
            assertThat(engine.query(
                            "SELECT count(), uniqExact(n) FROM numbered WHERE (id, n) IN (SELECT k, id FROM ids)"))
                    .isEqualTo("150\t150");
        }
    }

    private GatewayProcess ownerOf(String table) {
        return patiently()
                .until(
                        () -> {
                            String owner = gateways.get(0).lease(table).getString("owner");
                            return gateways.stream()
                                    .filter(gateway -> gateway.url().toString().equals(owner))
                                    .findAny();
                        },
                        Optional::isPresent)
                .orElseThrow();
    }

    private GatewayProcess otherThan(GatewayProcess gateway) {
        return gateways.get((gateways.indexOf(gateway) + 1) % gateways.size());
    }
}
