package io.hapax.cli;

import static io.hapax.testing.GatewayCalls.patiently;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.embedded.EmbeddedClickHouse;
import io.hapax.testing.Capability;
import io.hapax.testing.GatewayProcess;
import io.hapax.testing.Needs;
import io.hapax.testing.Reply;
import io.hapax.testing.TestEngine;
import io.hapax.udf.Installation;
import io.hapax.udf.SqlFunction;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** The installed functions on a ClickHouse that outlives its gateways. */
@Needs(Capability.EMBEDDED)
class UdfInstallTest {
    @TempDir
    static Path root;

    private static Path functions;
    private static String password;
    private static TestEngine engine;
    private static GatewayProcess gateway;

    @BeforeAll
    static void start() throws IOException {
        Path home = root.resolve("it's <a> server & more");
        functions = EmbeddedClickHouse.functionsIn(home);
        // The account must exist before the engine starts, and the gateway has no address until then.
        install(URI.create("http://gateway.invalid"));
        password = new Installation(functions, Installation.ownJava()).password();
        Files.writeString(Files.createDirectories(home.resolve("users.d")).resolve("udf.xml"), """
                <clickhouse><users><hapax_udf><password>%s</password><grants>
                  <query>GRANT SELECT, INSERT ON default.granted</query>
                  <query>GRANT SELECT ON default.readable</query>
                </grants></hapax_udf></users></clickhouse>""".formatted(password));
        engine = TestEngine.own(home);
        Installation.statements().forEach(engine::query);
        startGateway("first", 0);
        install(gateway.url());
        for (String table : List.of("granted", "readable", "withheld")) {
            gateway.query("""
                    CREATE TABLE %s (k STRING, id BIGINT, PRIMARY KEY (k) NOT ENFORCED)
                    WITH ('auto-increment.fields' = 'id', 'bucket.num' = '2')""".formatted(table));
        }
    }

    @AfterAll
    static void stop() {
        gateway.close();
        engine.close();
    }

    @Test
    void thePasswordIsInOnePrivateFile() throws IOException {
        Path connection = functions.resolve("connection.properties");

        assertThat(connection).content().contains(password);
        assertThat(Files.getPosixFilePermissions(connection)).isEqualTo(PosixFilePermissions.fromString("rw-------"));
        assertThat(functions.resolve("hapax_function.xml")).content().doesNotContain(password);
    }

    @Test
    @EnabledOnOs(OS.LINUX)
    void aProcessKeepsNoneOfTheFilesThatItInherits() throws IOException {
        String command = new Installation(functions, Installation.ownJava()).command(SqlFunction.ID);
        Process process = new ProcessBuilder("bash", "-c", "exec 200</dev/null; " + command).start();
        try {
            patiently().until(() -> process.info().command().orElse("").endsWith("java"));

            assertThat(Path.of("/proc/" + process.pid() + "/fd/0")).isSymbolicLink();
            assertThat(Path.of("/proc/" + process.pid() + "/fd/200")).doesNotExist();
        } finally {
            process.destroyForcibly();
        }
    }

    @Test
    void theFunctionsReachOnlyWhatTheirAccountIsGranted() {
        gateway.query("INSERT INTO readable VALUES ('a')");

        assertThat(engine.query("SELECT max(hapax_key('default.readable', arrayJoin([1, 100001])))"))
                .isEqualTo("a");
        assertThat(engine.http()
                        .post("SELECT hapax_id('default.readable', 'b')")
                        .text())
                .contains("needs the grant INSERT ON default.readable (account hapax_udf)");
        assertThat(engine.http().post("SELECT hapax_key('default.withheld', 1)").text())
                .contains("needs the grant SELECT ON default.withheld");
        assertThat(engine.query("SELECT k FROM readable")).isEqualTo("a");
    }

    @Test
    void idsAreStableAndDistinctUnderRacesAndKills() {
        Queue<String> shown = new ConcurrentLinkedQueue<>();
        List<CompletableFuture<Reply>> callers = IntStream.range(0, 3)
                .mapToObj(caller ->
                        CompletableFuture.supplyAsync(() -> askUntilFailure(shown), task -> new Thread(task).start()))
                .toList();
        patiently().until(() -> shown.size() >= 1200);

        gateway.kill();

        assertThat(callers)
                .allSatisfy(caller -> assertThat(caller.join().text())
                        .contains("hapax_id: cannot reach the Hapax gateway at " + gateway.url()));
        startGateway("without-its-files", gateway.url().getPort());
        // New keys come first, and would take any id that had been forgotten.
        shown.addAll(ask(1_000_000).orFail().text().lines().toList());
        assertThat(engine.query("SELECT k, hapax_id('default.granted', k) FROM granted")
                        .lines())
                .containsAll(Set.copyOf(shown));
        assertThat(engine.query("SELECT count() = uniqExact(id), count() = uniqExact(k) FROM granted"))
                .isEqualTo("1\t1");
    }

    @Test
    void aProcessOutlivesItsGatewayAndItsConnection() {
        String before = ask(0).orFail().text();

        gateway.kill();
        startGateway("moved", 0);
        install(gateway.url());

        assertThat(ask(0).orFail().text()).isEqualTo(before);
    }

    @Test
    void aStatementInProgressCanCallThemWhileItsGatewayStops() {
        ask(0).orFail();
        var reply = CompletableFuture.supplyAsync(
                () -> gateway.http()
                        .parameter("query_id", "last")
                        .post("SELECT hapax_id('default.granted', toString(number + sleep(2))) > 0 FROM numbers(1)"),
                task -> new Thread(task).start());
        patiently()
                .until(() -> engine.query("SELECT count() FROM system.processes WHERE query_id = 'last'")
                        .equals("1"));

        gateway.stop();

        assertThat(reply.join().orFail().text()).isEqualTo("1");
        startGateway("again", gateway.url().getPort());
    }

    private static Reply askUntilFailure(Queue<String> shown) {
        for (int from = 0; ; from += 100) {
            Reply reply = ask(from);
            if (reply.status() != 200) {
                return reply;
            }
            shown.addAll(reply.text().lines().toList());
        }
    }

    private static Reply ask(int from) {
        return engine.http()
                .post("SELECT toString(number) AS k, hapax_id('default.granted', k) FROM numbers(" + from + ", 200)");
    }

    private static void startGateway(String data, int port) {
        gateway = new GatewayProcess(engine, engine.url(), root.resolve(data), "--port=" + port);
        patiently().until(() -> gateway.http().path("/admin/health").get().status() == 200);
    }

    private static void install(URI url) {
        Run run = Run.of(Map.of(), "udf", "install", functions.toString(), "--url=" + url + "/");

        assertThat(run.status()).as(run.err()).isEqualTo(Main.OK);
        assertThat(run.out())
                .contains("CREATE USER `hapax_udf`", "hapax_function.xml")
                .contains(Installation.statements());
    }
}
