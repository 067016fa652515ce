package io.hapax.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.hapax.clickhouse.Credentials;
import io.hapax.server.Gateway;
import io.hapax.server.GatewayOptions;
import io.hapax.store.server.Scripts;
import io.hapax.testing.Account;
import io.hapax.testing.Capability;
import io.hapax.testing.GatewayCalls;
import io.hapax.testing.ManualsAccount;
import io.hapax.testing.Needs;
import io.hapax.testing.TestEngine;
import io.hapax.testing.TestGateway;
import io.hapax.testing.TestShards;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The doctor on servers and accounts that are set up in ways that Hapax cannot work with. */
@Needs(Capability.EMBEDDED)
class DoctorConfigurationTest {
    private static final String PASSWORD = "secret";
    private static final String[] BILLING = {"billing.usage", "--key=metric_id"};

    @TempDir
    Path directory;

    private void defineAccount(String elements, String profile) throws IOException {
        Files.writeString(Files.createDirectories(directory.resolve("users.d")).resolve("service.xml"), """
                <clickhouse>
                  <profiles><service>%s</service></profiles>
                  <users><service><password>%s</password><profile>service</profile>%s</service></users>
                </clickhouse>""".formatted(
                        profile, PASSWORD, elements));
    }

    private static Run doctor(TestEngine engine, String... arguments) {
        return Run.against(engine.url(), "service", PASSWORD, "doctor", arguments);
    }

    private static String grants(List<String> statements) {
        return statements.stream()
                .map(grant -> "<query>" + grant.replace(" TO `service`;", "") + "</query>")
                .collect(Collectors.joining("", "<grants>", "</grants>"));
    }

    @Test
    void theGrantsThatItPrintsAreEnoughAndTheManualHasThemAll(@TempDir Path data) throws IOException {
        var granted = new ArrayList<>(List.of("GRANT SHOW DATABASES ON nothing.*"));
        defineAccount(grants(granted), "");
        ManualsAccount.addTo(directory, List.of("billing"), "operations.md");
        try (TestEngine engine = TestEngine.own(directory, ManualsAccount.STRICT)) {
            Scripts.read("billing.sql").orElseThrow().forEach(engine::query);
            Credentials manual = ManualsAccount.CREDENTIALS;
            assertThat(Run.against(engine.url(), manual.user(), manual.password(), "doctor", BILLING)
                            .out())
                    .contains("Nothing needs attention")
                    .doesNotContain("GRANT");

            // The first run cannot see the table's views.
            for (int round = 0; round < 2; round++) {
                Run run = doctor(engine, BILLING);
                assertThat(run.statements("GRANT")).isNotEmpty();
                granted.addAll(run.statements("GRANT").stream()
                        .filter(grant -> !grant.contains("`billing`.*"))
                        .toList());
                defineAccount(grants(granted), "");
                engine.restart();
            }

            Run last = doctor(engine, BILLING);
            assertThat(last.status()).as(last.out()).isEqualTo(Main.OK);
            var upstream = new GatewayOptions.Upstream(engine.url(), new Credentials("service", PASSWORD), null);
            try (var gateway =
                    TestGateway.own(engine, engine.url(), data, any -> GatewayOptions.local(data, upstream))) {
                gateway.guard("billing.usage", "metric_id");
                assertThat(GatewayCalls.summary(gateway.insert("billing.usage", "TSKV", "metric_id=a\nmetric_id=a\n"))
                                .getInteger("written"))
                        .isEqualTo(1);
            }
        }
    }

    @Test
    void cloudIsRefusedByTheDoctorAndAtTheStart(@TempDir Path data) throws IOException {
        defineAccount("", "<cloud_mode>1</cloud_mode>");
        try (TestEngine engine = TestEngine.own(directory)) {
            Run run = doctor(engine);
            assertThat(run.status()).isNotEqualTo(Main.OK);
            assertThat(run.out()).containsIgnoringWhitespaces("is ClickHouse Cloud, which is not supported");

            var upstream = new GatewayOptions.Upstream(engine.url(), new Credentials("service", PASSWORD), null);
            assertThatThrownBy(() -> new Gateway(GatewayOptions.local(data, upstream)).close())
                    .hasMessageContaining("is ClickHouse Cloud, which is not supported");
        }
    }

    @Test
    void replicasNeedTheFurtherGrantsOfTheManual() throws IOException {
        defineAccount(grants(List.of("GRANT SELECT ON billing.*")), "");
        ManualsAccount.addTo(directory, List.of("billing"), "operations.md", "replicated-tables.md");
        try (TestEngine engine = TestEngine.own(directory, ManualsAccount.STRICT)) {
            String twice = "--clickhouse=" + engine.url() + "," + engine.url() + "/";
            Credentials manual = ManualsAccount.CREDENTIALS;

            assertThat(doctor(engine).statements("SYNC REPLICA")).isEmpty();
            assertThat(doctor(engine, twice).statements("SYNC REPLICA")).hasSize(2);
            assertThat(Run.against(engine.url(), manual.user(), manual.password(), "doctor", twice)
                            .out())
                    .contains("Nothing needs attention");
        }
    }

    @Test
    void aDistributedTableIsJudgedByEveryShard() throws IOException {
        try (var shards = new TestShards(directory)) {
            String local = "CREATE OR REPLACE TABLE sharded_1.local (id String) ENGINE = %s ORDER BY id";
            shards.onBoth("CREATE DATABASE sharded_1");
            shards.onBoth(local.formatted("MergeTree"));
            shards.first()
                    .query(
                            "CREATE TABLE sharded_1.t AS sharded_1.local ENGINE = Distributed(both, sharded_1, local, rand())");
            Credentials manual = ManualsAccount.CREDENTIALS;
            Supplier<Run> doctor = () -> Run.against(
                    shards.first().url(), manual.user(), manual.password(), "doctor", "sharded_1.t", "--key=id");

            assertThat(doctor.get().prose())
                    .contains("can be guarded", shards.second().url().toString(), "Nothing needs attention");

            shards.second().query(local.formatted("SummingMergeTree"));
            assertThat(doctor.get().prose()).contains("cannot be guarded", "SummingMergeTree");
        }
    }

    @Test
    void aRowPolicyNeedsAttentionOnlyIfItHidesRowsOfTheTable() throws IOException {
        defineAccount(
                grants(List.of("GRANT ALL ON *.*"))
                        + "<databases><access><hidden><filter>k = 1</filter></hidden>"
                        + "<open><filter>1</filter></open></access></databases>",
                "");
        try (TestEngine engine = TestEngine.own(directory)) {
            for (String table : List.of("hidden", "open", "policed")) {
                engine.query("CREATE TABLE " + Account.DATABASE + "." + table + " (k UInt8) ORDER BY k");
            }

            Run hidden = doctor(engine, "access.hidden", "--key=k");

            assertThat(hidden.statements("ROW POLICY"))
                    .containsExactly("CREATE ROW POLICY hapax_sees_all ON `access`.`hidden` USING 1 TO `service`;");
            assertThat(hidden.status()).isEqualTo(Main.NEEDS_ATTENTION);
            assertThat(doctor(engine, "access.open", "--key=k").status()).isEqualTo(Main.OK);
            assertThat(doctor(engine, "access.policed", "--key=k").status()).isEqualTo(Main.OK);
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            <enable_http_close_session>false</enable_http_close_session> | ''  | Set enable_http_close_session to true
            <max_session_timeout>600</max_session_timeout>               | ''  | Set max_session_timeout to 3600
            '' | <async_insert>1</async_insert><constraints><async_insert><const/></async_insert></constraints> | pins: async_insert = 0.
            """)
    void theGatewayDoesNotStartWhereItCouldNotFenceOrPin(
            String config, String profile, String remedy, @TempDir Path data) throws IOException {
        defineAccount(grants(List.of("GRANT ALL ON *.*")), profile);
        try (TestEngine engine = TestEngine.own(directory, config)) {
            Run doctor = doctor(engine);
            assertThat(doctor.prose()).contains(remedy);
            assertThat(doctor.status()).isEqualTo(Main.NEEDS_ATTENTION);

            Run serve = Run.against(engine.url(), "service", PASSWORD, "serve", "--port=0", "--data=" + data);
            assertThat(serve.err()).contains(remedy);
            assertThat(serve.status()).isEqualTo(Main.FAILED);
        }
    }

    @Test
    void asyncInsertAsTheDefaultOfAllTablesIsExplained() throws IOException {
        defineAccount(grants(List.of("GRANT ALL ON *.*")), "");
        try (TestEngine engine = TestEngine.own(directory, "<merge_tree><async_insert>1</async_insert></merge_tree>")) {
            Run run = doctor(engine);

            assertThat(run.prose()).contains("Every MergeTree table has async_insert = 1");
            assertThat(run.status()).isEqualTo(Main.OK);
        }
    }
}
