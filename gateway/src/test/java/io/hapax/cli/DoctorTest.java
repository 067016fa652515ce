package io.hapax.cli;

import static io.hapax.testing.GatewayCalls.patiently;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Account;
import io.hapax.testing.Capability;
import io.hapax.testing.Fault;
import io.hapax.testing.FaultyLink;
import io.hapax.testing.Needs;
import io.hapax.testing.TestEngine;
import io.hapax.testing.TestGateway;
import io.hapax.testing.Usage;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The doctor's checks that need no special configuration of the server, and how {@code serve} acts on them. */
class DoctorTest {
    private static TestEngine engine;
    private static FaultyLink link;

    @TempDir
    Path data;

    @BeforeAll
    static void start(@TempDir Path directory) {
        engine = TestEngine.own(directory);
        link = FaultyLink.to(engine.url());
    }

    @AfterEach
    void reset() {
        link.heal();
        engine.query("DROP DATABASE IF EXISTS hapax");
    }

    @AfterAll
    static void stop() {
        link.close();
        engine.close();
    }

    private static Run doctor(String... arguments) {
        return Run.against(link.url(), engine.user(), engine.password(), "doctor", arguments);
    }

    private Run serve() {
        return Run.against(link.url(), engine.user(), engine.password(), "serve", "--port=0", "--data=" + data);
    }

    private static void answer(String query, String text) {
        link.always(request -> request.contains(query), Fault.answerWithoutForwarding(200, Map.of(), text + "\n"));
    }

    private static String allTables() {
        return engine.query(
                        "SELECT database, create_table_query FROM system.tables WHERE database != 'system' ORDER BY ALL")
                + engine.query("SHOW DATABASES");
    }

    @Test
    void aFitTableIsExplainedAndNothingIsLeftBehind() {
        Usage usage = Usage.create(engine);
        engine.query("ALTER TABLE " + usage.table() + " MODIFY TTL toDate(amount) + INTERVAL 100 YEAR");
        String before = allTables();

        Run run = doctor(usage.table(), "--key=id");

        assertThat(run.prose())
                .contains(
                        "ClickHouse " + engine.query("SELECT version()") + " is supported",
                        "Sessions can be opened and closed",
                        "Table " + usage.table() + " can be guarded on id",
                        "The view " + usage.view() + " fills " + usage.database() + "..inner",
                        "The table has a TTL",
                        "Nothing needs attention");
        assertThat(run.status()).isEqualTo(Main.OK);
        assertThat(allTables()).isEqualTo(before);
    }

    @Test
    void anUnfitTableIsRefusedWithAllItsReasons() {
        String table = engine.newDatabase() + ".sums";
        engine.query("CREATE TABLE " + table + " (id Float64, n UInt8) ENGINE = SummingMergeTree ORDER BY id");

        Run run = doctor(table, "--key=id,absent");

        assertThat(run.prose()).contains("cannot be guarded", "SummingMergeTree", "'id'", "'absent' does not exist");
        assertThat(run.status()).isEqualTo(Main.NEEDS_ATTENTION);
        engine.query("CREATE TABLE " + table + "1 (id UInt8, v UInt8) ENGINE = ReplacingMergeTree(v) ORDER BY id");
        assertThat(doctor(table + "1", "--key=id").prose()).contains("cannot be guarded", "version column");
        assertThat(doctor(table + "2", "--key=id").prose()).contains("does not exist");
    }

    @Test
    void asyncInsertOnTheTableIsExplained() {
        String table = engine.newDatabase() + ".queued";
        engine.query("CREATE TABLE " + table + " (id String) ENGINE = MergeTree ORDER BY id SETTINGS async_insert = 1");

        Run run = doctor(table, "--key=id");

        assertThat(run.prose()).contains("These tables have async_insert = 1: [" + table + "]");
        assertThat(run.status()).isEqualTo(Main.OK);
        assertThat(doctor().out()).doesNotContain("async_insert");
    }

    @Test
    void theStatementsThatItPrintsUndoWhatAnEarlierReleaseSet() {
        String database = engine.newDatabase();
        String rollup = database + ".`it's a \\`rollup\\``";
        String create = "CREATE TABLE %s (n Int64) ENGINE = MergeTree ORDER BY n SETTINGS %s";
        engine.query(create.formatted(rollup, "non_replicated_deduplication_window = 10000"));
        engine.query(create.formatted(database + ".chosen", "non_replicated_deduplication_window = 100000"));
        engine.query(create.formatted(database + ".numbered", "enable_block_number_column = 1"));
        engine.query(create.formatted(
                database + ".updated", "enable_block_number_column = 1, enable_block_offset_column = 1"));
        assertThat(doctor().status()).as("where Hapax has never run").isEqualTo(Main.OK);
        TestGateway.own(engine, engine.url(), data).close();

        Run run = doctor();

        assertThat(run.status()).isEqualTo(Main.NEEDS_ATTENTION);
        List<String> statements = run.statements(database);
        assertThat(statements).hasSize(2);
        assertThat(statements.get(1)).contains("`numbered` RESET SETTING enable_block_number_column");
        engine.query(statements.get(0));
        if (!engine.isAtLeast(26, 10)) {
            engine.query(statements.get(1));
        }
        assertThat(doctor().statements(database)).noneMatch(sql -> sql.contains("window"));
        for (int i = 0; i < 2; i++) {
            engine.query("INSERT INTO " + rollup + " VALUES (-20)");
        }
        assertThat(engine.query("SELECT sum(n) FROM " + rollup)).isEqualTo("-40");
    }

    @Test
    void aServerThatIsTooOldIsRefusedBeforeAnythingIsCreated() {
        answer("SELECT version()", "25.3.6.56");
        String refusal = "ClickHouse 25.3.6.56 is too old: the oldest supported release is 25.8";

        assertThat(doctor().prose()).contains(refusal);
        Run serve = serve();

        assertThat(serve.err()).contains(refusal);
        assertThat(serve.status()).isEqualTo(Main.FAILED);
        assertThat(engine.query("EXISTS DATABASE hapax")).isEqualTo("0");
    }

    @Test
    void releasesAreComparedAsNumbers() {
        for (String version : List.of("25.8.1.1", "25.10.1.1", "26.1.1.1", "24.12.1.1", "25.7.9.9")) {
            link.heal();
            answer("SELECT version()", version);
            assertThat(doctor().status())
                    .as(version)
                    .isEqualTo(version.matches("24.*|25.7.*") ? Main.NEEDS_ATTENTION : Main.OK);
        }
    }

    @Test
    void aServerThatWasDownAtTheStartIsCheckedWhenItAnswers() throws Exception {
        link.always(request -> true, Fault.hangUp());
        assertThat(doctor().prose()).contains("Nothing answers");
        CompletableFuture<Run> serve = CompletableFuture.supplyAsync(this::serve, work -> new Thread(work).start());
        patiently().until(() -> Files.exists(data.resolve("lock")));

        link.heal();
        answer("SELECT version()", "24.8.1.1");

        Run run = serve.get(2, TimeUnit.MINUTES);
        assertThat(run.out()).contains("Hapax is listening");
        assertThat(run.err()).contains("24.8.1.1 is too old");
        assertThat(run.status()).isEqualTo(Main.FAILED);
    }

    @Test
    void aProxyThatDropsAParameterOfTheFenceStopsTheGateway() {
        for (String parameter : List.of("close_session", "session_check", "insert_deduplication_token")) {
            link.heal();
            link.always(request -> true, Fault.stripParameters(parameter));

            assertThat(doctor().status()).isEqualTo(Main.NEEDS_ATTENTION);
            assertThat(serve().err()).contains(parameter);
        }
    }

    @Test
    void aProxyThatShowsItselfIsMentioned() {
        link.always(
                request -> request.contains("SELECT 1") && !request.line().contains("?"),
                Fault.replaceReply(200, Map.of("Server", "nginx"), "1\n"));

        Run run = doctor();

        assertThat(run.prose()).contains("A proxy answers for the server (Server: nginx)");
        assertThat(run.status()).isEqualTo(Main.OK);
    }

    @Test
    void aClockThatIsOffNeedsAttention() {
        for (int minutes : new int[] {-30, 30}) {
            link.heal();
            answer("now64", "" + Instant.now().plusSeconds(60L * minutes).toEpochMilli());

            Run run = doctor();

            assertThat(run.prose()).containsPattern("clock is 1\\d{3} s " + (minutes < 0 ? "behind" : "ahead of"));
            assertThat(run.status()).isEqualTo(Main.NEEDS_ATTENTION);
        }
    }

    @Test
    @Needs(Capability.ACCOUNTS)
    void aReadOnlyAccountIsRefused() {
        Run run = Run.against(link.url(), Account.READ_ONLY.user(), Account.READ_ONLY.password(), "doctor");

        assertThat(run.prose()).contains("error The account read_only is read-only");
        assertThat(run.status()).isEqualTo(Main.NEEDS_ATTENTION);
    }
}
