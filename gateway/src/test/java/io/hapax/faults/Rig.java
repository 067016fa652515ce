package io.hapax.faults;

import static io.hapax.testing.GatewayCalls.patiently;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.FaultyLink;
import io.hapax.testing.GatewayCalls;
import io.hapax.testing.GatewayProcess;
import io.hapax.testing.Reply;
import io.hapax.testing.TestEngine;
import io.hapax.testing.TestGateway;
import io.hapax.testing.Usage;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.apache.commons.io.FileUtils;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/**
 * A gateway that reaches ClickHouse through a faulty link. Tests may kill either. The engine is slow to start, so all
 * rigs share one, and each test class leaves it running and without guards.
 */
final class Rig implements GatewayCalls, BeforeAllCallback, AfterEachCallback, AfterAllCallback {
    private static TestEngine engine;
    private static Path scratch;

    private final List<String> guardedByTest = new ArrayList<>();
    private FaultyLink link;
    private Path data;
    private volatile GatewayCalls gateway;

    @Override
    public void beforeAll(ExtensionContext context) throws IOException {
        if (isNested(context)) {
            return;
        }
        if (engine == null) {
            scratch = Files.createTempDirectory("hapax-faults");
            engine = TestEngine.own(scratch.resolve("engine"));
            Runtime.getRuntime().addShutdownHook(new Thread(() -> {
                engine.close();
                FileUtils.deleteQuietly(scratch.toFile());
            }));
        }
        link = FaultyLink.to(engine.url());
        data = Files.createTempDirectory(scratch, "gateway");
    }

    @Override
    public void afterEach(ExtensionContext context) {
        link.heal();
        List<String> tables = List.copyOf(guardedByTest);
        guardedByTest.clear();
        tables.forEach(this::release);
    }

    @Override
    public void afterAll(ExtensionContext context) {
        if (!isNested(context)) {
            stopAndForgetGuards();
            link.close();
        }
    }

    private static boolean isNested(ExtensionContext context) {
        return context.getRequiredTestClass().isMemberClass();
    }

    @Override
    public URI url() {
        return gateway.url();
    }

    @Override
    public TestEngine engine() {
        return engine;
    }

    FaultyLink link() {
        return link;
    }

    Path data() {
        return data;
    }

    /** Starts a gateway in this JVM, on the files of the one before. */
    void start() {
        startWithoutWaiting();
        awaitHealth(200);
    }

    void awaitHealth(int status) {
        patiently().until(() -> http().path("/admin/health").get().status() == status);
    }

    void startWithoutWaiting() {
        gateway = TestGateway.own(engine, link.url(), data);
    }

    /** Starts one that can be killed, and that waits for a held commit however slow the machine is. */
    GatewayProcess startProcess() {
        var process = new GatewayProcess(engine, link.url(), data, "--commit-timeout=600");
        gateway = process;
        return process;
    }

    /** Stops a gateway in this JVM in good order, and one in its own with {@code kill -9}. */
    void stop() {
        if (gateway instanceof TestGateway inProcess) {
            inProcess.close();
        } else if (gateway instanceof GatewayProcess process) {
            process.kill();
        }
    }

    void stopAndForgetGuards() {
        stop();
        engine.query("TRUNCATE TABLE IF EXISTS hapax.guards");
    }

    /** Guards the table until the current test ends. */
    Usage guardForTest(Usage usage) {
        guard(usage.table(), "id");
        guardedByTest.add(usage.table());
        return usage;
    }

    /** Guards the table until the test class ends. */
    Usage guard(Usage usage) {
        guard(usage.table(), "id");
        return usage;
    }

    Usage guardForever(Usage usage) {
        guardWith(usage.table(), new JsonObject("{\"key\": [\"id\"], \"remember\": \"forever\"}"));
        return usage;
    }

    /** What names the guard's rows in the {@code hapax} database, and its directory. */
    String guardId(Usage usage) {
        return engine.query("SELECT id FROM hapax.guards FINAL WHERE database = '" + usage.database() + "'");
    }

    Path filesOf(Usage usage) {
        return data.resolve("keys").resolve(guardId(usage));
    }

    /** Waits until ClickHouse has a checkpoint that counts on that many keys. */
    void awaitCheckpoint(Usage usage, int keys) {
        String sql = """
                SELECT arraySum(shard -> JSONExtractUInt(shard, 'count'),
                    JSONExtractArrayRaw(argMax(state, sequence), 'segments', -1, 'manifest', 'stretches', -1, 'ends'))
                FROM hapax.checkpoints WHERE guard = '%s'""".formatted(guardId(usage));
        patiently().until(() -> Integer.parseInt(engine.query(sql)) >= keys);
    }

    /** Sends the metrics as a client would: again and again, until they are acknowledged. */
    Reply deliver(Usage usage, Collection<Integer> metrics) {
        return patiently().until(() -> usage.send(this, metrics), reply -> reply.status() == 200);
    }

    CompletableFuture<Reply> sendInBackground(Usage usage, Collection<Integer> metrics) {
        GatewayCalls current = gateway;
        return inBackground(() -> usage.send(current, metrics));
    }

    long activity(Usage usage, String counter) {
        return status(usage.table()).getJsonObject("activity").getLong(counter);
    }

    List<JsonObject> doubts(Usage usage) {
        return status(usage.table()).getJsonArray("doubts").stream()
                .map(JsonObject.class::cast)
                .toList();
    }

    Reply repair(Usage usage, JsonObject doubt, String body) {
        return admin(usage.table() + "/doubts/" + doubt.getString("id") + "/repair")
                .post(body);
    }

    /** Unlike a status call, this waits for a read of the table however long that takes. */
    JsonObject verify(Usage usage) {
        return new JsonObject(admin(usage.table() + "/verify").post("").orFail().text());
    }

    /** The table holds these metrics once each, and a replay of them is served and adds nothing. */
    void assertHoldsOnce(Usage usage, List<Integer> metrics) {
        assertThat(usage.stored()).isEqualTo(metrics);
        assertThat(GatewayCalls.summary(deliver(usage, metrics)).getInteger("written"))
                .isZero();
    }

    /** The same, and the view equals the table and is not in doubt. */
    void assertExact(Usage usage, List<Integer> metrics) {
        assertHoldsOnce(usage, metrics);
        assertThat(doubts(usage)).isEmpty();
        usage.assertViewEqualsTable();
    }

    /** The same, after the repair of its doubts, which include those kinds and of which senders are warned until then. */
    void assertExactOnceRebuilt(Usage usage, List<Integer> metrics, String... kinds) {
        String warning = deliver(usage, metrics).header("X-Hapax-Warning");
        List<JsonObject> doubts = doubts(usage);

        assertThat(doubts)
                .extracting(doubt -> doubt.getString("kind"))
                .isNotEmpty()
                .containsAll(List.of(kinds));
        assertThat(warning).contains(usage.view(), doubts.get(0).getString("id"));
        repair(usage, doubts.get(0), "{\"how\": \"rebuild\"}").orFail();
        assertExact(usage, metrics);
    }

    static <T> CompletableFuture<T> inBackground(Supplier<T> task) {
        return CompletableFuture.supplyAsync(task, work -> new Thread(work).start());
    }
}
