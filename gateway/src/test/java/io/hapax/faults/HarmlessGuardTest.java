package io.hapax.faults;

import static io.hapax.faults.Tables.COLUMNS;
import static io.hapax.faults.Tables.LAYOUT;
import static io.hapax.testing.GatewayCalls.patiently;
import static io.hapax.testing.Usage.range;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.clickhouse.Credentials;
import io.hapax.server.GatewayOptions;
import io.hapax.testing.Capability;
import io.hapax.testing.Fault;
import io.hapax.testing.FaultyLink.Trap;
import io.hapax.testing.Needs;
import io.hapax.testing.Reply;
import io.hapax.testing.TestEngine;
import io.hapax.testing.TestGateway;
import io.hapax.testing.Usage;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;

/** A guard changes nothing about its table, and is not misled by how the table is set up. */
class HarmlessGuardTest {
    @RegisterExtension
    static final Rig rig = new Rig();

    private final TestEngine engine = rig.engine();

    @BeforeAll
    static void startGateway() {
        rig.start();
    }

    @Test
    void guardingAltersNothingAndEqualDirectInsertsAreBothStored() {
        Usage usage = Usage.create(engine);
        String definitions = "SELECT create_table_query FROM system.tables WHERE database = '%s' ORDER BY name"
                .formatted(usage.database());
        String before = engine.query(definitions);

        rig.guard(usage).store(rig, range(0, 3));
        usage.storeDirectly(List.of(5));
        usage.storeDirectly(List.of(5));
        rig.release(usage.table());

        assertThat(engine.query(definitions)).isEqualTo(before);
        assertThat(usage.stored()).containsExactly(0, 1, 2, 5, 5);
        usage.assertViewEqualsTable();
    }

    @Test
    @Needs(Capability.EMBEDDED)
    void aRowPolicyThatHidesRowsStopsInsertsThoughRowsAreDueToExpire(@TempDir Path directory, @TempDir Path data)
            throws IOException {
        Files.writeString(Files.createDirectories(directory.resolve("users.d")).resolve("service.xml"), """
                <clickhouse><users><service>
                    <password>secret</password>
                    <grants><query>GRANT ALL ON *.*</query></grants>
                    <databases><policed><usage><filter>amount != 3</filter></usage></policed></databases>
                </service></users></clickhouse>""");
        try (TestEngine own = TestEngine.own(directory)) {
            var usage = new Usage(own, "policed");
            own.query("CREATE DATABASE policed");
            own.query("CREATE TABLE %s (%s) %s TTL toDateTime(if(amount = 0, 1000, 4000000000))"
                    .formatted(usage.table(), COLUMNS, LAYOUT));
            own.query("SYSTEM STOP MERGES " + usage.table());
            usage.storeDirectly(range(0, 3));
            var upstream = new GatewayOptions.Upstream(own.url(), new Credentials("service", "secret"), null);
            try (var gateway = TestGateway.own(own, own.url(), data, any -> GatewayOptions.local(data, upstream))) {
                gateway.guard(usage.table(), "id");
                usage.storeDirectly(List.of(3));
                patiently()
                        .until(() ->
                                gateway.status(usage.table()).getString("state").equals("stopped"));

                Reply refused = usage.send(gateway, List.of(3));

                assertThat(refused.status()).isEqualTo(503);
                assertThat(refused.text()).contains("row policy", "CREATE ROW POLICY");
                assertThat(usage.stored()).isEqualTo(range(0, 4));
            }
        }
    }

    /** ClickHouse refuses an insert into more than 100 partitions. */
    @Test
    void noRequestFailsForALimitThatOnlySharingACommitReached() {
        Usage usage = rig.guardForTest(Tables.withoutView(engine));
        Trap first = rig.link().once(usage::isCommit, Fault.hold());
        var replies = new ArrayList<CompletableFuture<Reply>>();
        for (int client = 0; client < 5; client++) {
            String rows = range(40 * client, 40 * client + 40).stream()
                    .map(metric -> Usage.row(metric, metric))
                    .collect(joining());
            replies.add(Rig.inBackground(() -> rig.insert(usage.table(), "JSONEachRow", rows)));
            first.awaitSprung();
        }
        patiently()
                .until(() -> rig.activity(usage, "queuedBytes")
                        > 200 * Usage.row(10, 10).length() - 100);

        first.release();

        assertThat(replies)
                .allSatisfy(reply -> assertThat(reply.join().status()).isEqualTo(200));
        assertThat(usage.stored()).isEqualTo(range(0, 200));
    }
}
