package io.hapax.faults;

import static io.hapax.testing.GatewayCalls.patiently;
import static io.hapax.testing.Usage.range;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;
import static org.junit.jupiter.api.Named.named;

import io.hapax.testing.Capability;
import io.hapax.testing.Fault;
import io.hapax.testing.FaultyLink;
import io.hapax.testing.FaultyLink.Trap;
import io.hapax.testing.GatewayCalls;
import io.hapax.testing.Needs;
import io.hapax.testing.Reply;
import io.hapax.testing.TestGateway;
import io.hapax.testing.Usage;
import java.io.IOException;
import java.net.Socket;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** The network, clients and ClickHouse misbehave, and nothing dies. The tests take turns at one growing table. */
class LinkFaultsTest {
    private static final String OUT_OF_MEMORY = "Code: 241. DB::Exception: Out of memory. (MEMORY_LIMIT_EXCEEDED)";

    @RegisterExtension
    static final Rig rig = new Rig();

    private static Usage usage;
    private static int sent;

    @BeforeAll
    static void guardATable() {
        rig.start();
        usage = rig.guard(Usage.create(rig.engine()));
        // With windows, a commit that is sent again completes the view, whatever the first answer was.
        for (String table : rig.engine()
                .query("SELECT name FROM system.tables WHERE database = '%s' AND engine LIKE '%%MergeTree'"
                        .formatted(usage.database()))
                .lines()
                .toList()) {
            rig.engine()
                    .query("ALTER TABLE %s.`%s` MODIFY SETTING non_replicated_deduplication_window = 1000"
                            .formatted(usage.database(), table));
        }
    }

    static Stream<Named<Fault>> misleadingReplies() {
        Map<String, String> exception = Map.of("X-ClickHouse-Exception-Code", "241");
        Map<String, String> unknown = Map.of("X-ClickHouse-Exception-Code", "319");
        Map<String, String> tagged = Map.of("X-ClickHouse-Exception-Tag", "tag");
        String late = "\r\n__exception__\r\ntag\r\n" + OUT_OF_MEMORY + "\n66 tag\r\n__exception__\r\n";
        return Stream.of(
                named("stored, and the reply is lost", Fault.dropReply()),
                named("the upload is cut", Fault.cutUpload(30)),
                named("stored, and a proxy says 504", Fault.replaceReply(504, Map.of(), "Gateway Timeout")),
                named("stored, 200 with an exception header", Fault.replaceReply(200, exception, OUT_OF_MEMORY)),
                named("not stored, 200 with an exception block", Fault.answerWithoutForwarding(200, tagged, late)),
                named("not stored, 200 with error text", Fault.answerWithoutForwarding(200, Map.of(), OUT_OF_MEMORY)),
                named("stored, code 319", Fault.replaceReply(500, unknown, "Code: 319. Unknown status")),
                named(
                        "not stored, code 319",
                        Fault.answerWithoutForwarding(500, unknown, "Code: 319. Unknown status")));
    }

    @ParameterizedTest
    @MethodSource("misleadingReplies")
    void theTableDecidesWhatWasStored(Fault fault) {
        Trap trap = rig.link().once(usage::isCommit, fault);

        rig.deliver(usage, next(6));

        assertThat(trap.isSprung()).isTrue();
        assertAllSentIsExact();
    }

    @Test
    void aDelayedInsertIsRefusedOnceARetryHasWrittenItsKeys() {
        Trap late = rig.link().once(usage::isCommit, Fault.hangUp().then(Fault.hold()));

        rig.deliver(usage, next(6));

        assertThat(late.release().text()).contains("SESSION_NOT_FOUND");
        assertAllSentIsExact();
    }

    @Test
    @Needs(Capability.HTTP_HANDLER)
    void aRetryWaitsForAnUploadThatClickHouseIsStillReading() {
        Trap stalled = rig.link().once(usage::isCommit, Fault.holdTail(30));
        List<Integer> metrics = next(6);
        var retrying = Rig.inBackground(() -> rig.deliver(usage, metrics));
        String session = stalled.awaitSprung().line().replaceFirst(".*session_id=([^& ]+).*", "$1");

        rig.link().refuseConnections();
        rig.link().heal();
        for (int probes = 0; probes < 2; probes++) {
            rig.link().once(session, Fault.forward()).awaitSprung();
        }

        assertThat(retrying).isNotDone();
        assertThat(stalled.release().line()).contains("200");
        retrying.join();
        assertAllSentIsExact();
    }

    /** An account that is dropped and created again cannot see its old sessions. Here the insert is taken out of its session. */
    @Test
    @Needs(Capability.HTTP_HANDLER)
    void aRetryWaitsForARunningInsertWhoseSessionCannotBeFound() {
        Usage slow = rig.guardForTest(Tables.withoutView(
                rig.engine(), Tables.COLUMNS + ", pause UInt8 DEFAULT sleepEachRow(2)", Tables.LAYOUT));
        Trap running = rig.link()
                .once(
                        slow::isCommit,
                        Fault.stripParameters("session_id", "session_check").then(Fault.holdTail(0)));
        var delivered = Rig.inBackground(() -> rig.deliver(slow, List.of(0)));
        running.awaitSprung();
        patiently()
                .until(() -> rig.engine()
                        .query("SELECT count() FROM system.processes WHERE query_kind = 'Insert' AND position(query, '"
                                + slow.database() + "')")
                        .equals("1"));

        rig.link().refuseConnections();
        rig.link().heal();
        delivered.join();
        running.release();

        assertThat(slow.stored()).containsExactly(0);
    }

    @Test
    void nothingIsAcknowledgedOrKeptWhileClickHouseIsDown() {
        List<Integer> stored = next(3);
        usage.store(rig, stored);
        List<Integer> metrics = next(6);

        rig.link().refuseConnections();
        assertThat(usage.send(rig, stored).status()).isEqualTo(503);
        assertAllRefused(metrics, "");
        rig.awaitHealth(503);
        rig.link().heal();

        rig.awaitHealth(200);
        rig.deliver(usage, metrics);
        assertAllSentIsExact();
    }

    @ParameterizedTest
    @CsvSource({"table_readonly, READ_ONLY", "max_parts_in_total, TOO_MANY_PARTS"})
    void nothingIsAcknowledgedOrKeptWhileClickHouseRefusesInserts(String setting, String error) {
        assumeTrue(rig.engine().isAtLeast(26, 3) || !setting.equals("table_readonly"), "25.8 has no such setting");
        usage.store(rig, next(3));
        List<Integer> metrics = next(6);

        rig.engine().query("ALTER TABLE %s MODIFY SETTING %s = 1".formatted(usage.table(), setting));
        try {
            assertAllRefused(metrics, error);
        } finally {
            rig.engine().query("ALTER TABLE %s RESET SETTING %s".formatted(usage.table(), setting));
        }

        rig.deliver(usage, metrics);
        assertAllSentIsExact();
    }

    @Test
    void aClientThatDisconnectsMidBodyCanSendEverythingAgain() throws IOException {
        List<Integer> metrics = next(12);
        // Wide enough for the first rows to be committed while the rest are awaited.
        String rows = Usage.rows(metrics).replace("}", ",\"padding\":\"" + "x".repeat(1 << 20) + "\"}");
        String head =
                """
                POST /?query=INSERT+INTO+%s+FORMAT+JSONEachRow HTTP/1.1\r
                Host: localhost\r
                X-ClickHouse-User: %s\r
                X-ClickHouse-Key: %s\r
                Content-Length: %d\r
                \r
                """.formatted(usage.table(), rig.engine().user(), rig.engine().password(), rows.length());

        try (var client = new Socket(rig.url().getHost(), rig.url().getPort())) {
            client.getOutputStream().write((head + rows.substring(0, rows.length() / 2)).getBytes(UTF_8));
            patiently().until(() -> usage.stored().contains(metrics.get(0)));
        }

        assertThat(usage.store(rig, metrics)).isBetween(6, 11);
        assertAllSentIsExact();
    }

    @Test
    void aBadRowFailsItsOwnRequestAndNoOtherOfItsCommit() {
        Trap inFlight = rig.link().once(usage::isCommit, Fault.hold());
        List<Integer> ahead = next(2);
        var first = rig.sendInBackground(usage, ahead);
        inFlight.awaitSprung();
        List<Integer> good = next(3);
        List<Integer> besideBad = next(2);
        String bad = Usage.rows(besideBad) + "{\"id\":\"bad\",\"part\":0,\"amount\":\"many\"}\n";
        Trap shared = rig.link().once(usage::isCommit, Fault.none());

        var innocent = rig.sendInBackground(usage, good);
        var guilty = Rig.inBackground(() -> rig.insert(usage.table(), "JSONEachRow", bad));
        patiently().until(() -> queuedBytes() >= (Usage.rows(ahead) + Usage.rows(good) + bad).length() - 8);
        inFlight.release();

        assertThat(shared.awaitSprung().text()).contains("many", "m-" + good.get(0));
        first.join().orFail();
        innocent.join().orFail();
        assertThat(guilty.join().status()).isEqualTo(400);
        assertThat(usage.store(rig, besideBad)).isEqualTo(2);
        assertAllSentIsExact();
    }

    @Test
    void aGatewayThatHearsNoOtherShutsTheOwnerOutAndTheyTakeTurns(@TempDir Path data) {
        List<Integer> contested = next(6);
        Trap late = rig.link().once(usage::isCommit, Fault.hold());
        var first = rig.sendInBackground(usage, contested);
        late.awaitSprung();

        try (var deaf = FaultyLink.to(rig.engine().url())) {
            // It can neither enrol nor see the other, so each takes itself for the owner.
            deaf.always(
                    request -> request.contains("INTO hapax.gateways") || request.contains("FROM hapax.gateways"),
                    Fault.answerWithoutForwarding(200, Map.of(), ""));
            try (var second = TestGateway.own(rig.engine(), deaf.url(), data)) {
                assertThat(usage.store(second, contested)).isEqualTo(6);
                assertThat(late.release().text()).contains("SESSION_NOT_FOUND");

                assertThat(GatewayCalls.summary(first.join()).getInteger("duplicates"))
                        .isEqualTo(6);
                assertThat(usage.store(second, next(3))).isEqualTo(3);
                assertThat(second.status(usage.table())
                                .getJsonObject("activity")
                                .getInteger("fences"))
                        .isEqualTo(2);
            }
        }
        rig.deliver(usage, next(3));
        assertAllSentIsExact();
    }

    private static void assertAllRefused(List<Integer> metrics, String error) {
        var replies = Stream.generate(() -> rig.sendInBackground(usage, metrics))
                .limit(4)
                .toList();
        for (CompletableFuture<Reply> reply : replies) {
            assertThat(reply.join().status()).isGreaterThanOrEqualTo(500);
            assertThat(reply.join().text()).contains(error);
        }
        assertThat(queuedBytes()).isZero();
    }

    private static double queuedBytes() {
        return rig.http()
                .path("/metrics")
                .get()
                .text()
                .lines()
                .filter(line -> line.startsWith("hapax_queued_bytes"))
                .mapToDouble(line -> Double.parseDouble(line.substring(line.lastIndexOf(' '))))
                .sum();
    }

    private static List<Integer> next(int count) {
        sent += count;
        return range(sent - count, sent);
    }

    private static void assertAllSentIsExact() {
        rig.assertExact(usage, range(0, sent));
    }
}
