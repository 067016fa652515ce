package io.hapax.testing;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.hapax.testing.FaultyLink.Trap;
import java.io.ByteArrayInputStream;
import java.io.UncheckedIOException;
import java.net.ConnectException;
import java.net.http.HttpRequest.BodyPublishers;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class FaultyLinkTest {
    private static final Map<String, String> UNKNOWN_STATUS = Map.of("X-ClickHouse-Exception-Code", "319");

    private final TestEngine engine = TestEngine.shared();
    private final String table = engine.newDatabase() + ".t";
    private final FaultyLink link = FaultyLink.to(engine.url());
    private final Http http = Http.to(link.url()).as(engine.user(), engine.password());

    FaultyLinkTest() {
        engine.query("CREATE TABLE " + table + " (id UInt32) ENGINE = Memory");
    }

    @AfterEach
    void closeLink() {
        link.close();
    }

    @Test
    void passesPlainAndChunkedMessagesUnchanged() {
        byte[] rows = "7\n".repeat(50_000).getBytes(UTF_8);
        Trap seen = link.once("7\n".repeat(50_000), Fault.none());

        inserts()
                .send("POST", BodyPublishers.ofInputStream(() -> new ByteArrayInputStream(rows)))
                .orFail();

        assertThat(seen.awaitSprung().header("Transfer-Encoding")).isEqualTo("chunked");
        assertThat(http.post("SELECT * FROM " + table).body()).isEqualTo(rows);
        assertThat(http.post("SELECT nonsense").exceptionCode()).isEqualTo(47);
    }

    @Test
    void dropsOneReplyOfTheMatchingRequest() {
        link.once("INSERT INTO", Fault.dropReply());

        assertThat(http.query("SELECT 1")).isEqualTo("1");
        assertThatThrownBy(() -> insert(1)).isInstanceOf(UncheckedIOException.class);
        insert(2).orFail();

        assertThat(stored()).isEqualTo("[1,2]");
    }

    @Test
    void deliversAHeldRequestAfterItsSenderHasGone() {
        Trap late = link.once("INSERT INTO", Fault.hangUp().then(Fault.hold()));

        assertThatThrownBy(() -> insert(1)).isInstanceOf(UncheckedIOException.class);
        late.awaitSprung();
        assertThat(stored()).isEqualTo("[]");

        assertThat(late.release().line()).contains("200");
        assertThat(stored()).isEqualTo("[1]");
    }

    @Test
    void deliversAHeldTailAndThenTheReply() {
        Trap stalled = link.once("INSERT INTO", Fault.holdTail(3));
        CompletableFuture<Reply> reply = CompletableFuture.supplyAsync(() -> insert(123_456));

        stalled.awaitSprung();
        assertThat(stored()).isEqualTo("[]");
        stalled.release();

        reply.join().orFail();
        assertThat(stored()).isEqualTo("[123456]");
    }

    @Test
    void cutsAnUpload() {
        Trap cut = link.once("INSERT INTO", Fault.cutUpload(3));

        assertThatThrownBy(() -> insert(123_456)).isInstanceOf(UncheckedIOException.class);

        assertThat(cut.release().line()).doesNotContain("200");
        assertThat(stored()).isEqualTo("[]");
    }

    @Test
    void replacesAReplyWithOrWithoutForwarding() {
        link.once("INSERT INTO", Fault.replaceReply(200, UNKNOWN_STATUS, "Code: 319."));
        link.once("INSERT INTO", Fault.answerWithoutForwarding(503, Map.of(), "busy"));

        Reply first = insert(1);
        Reply second = insert(2);

        assertThat(first.exceptionCode()).isEqualTo(319);
        assertThat(first).hasToString("HTTP 200: Code: 319.");
        assertThat(second).hasToString("HTTP 503: busy");
        assertThat(stored()).isEqualTo("[1]");
    }

    @Test
    void runsCallbacksOnEitherSideOfTheServer() {
        List<String> seen = new CopyOnWriteArrayList<>();
        Runnable look = () -> seen.add(stored());
        link.once("INSERT INTO", Fault.beforeForwarding(look).then(Fault.beforeReplying(look)));

        insert(1).orFail();

        assertThat(seen).containsExactly("[]", "[1]");
    }

    @Test
    void stripsParametersUntilHealed() {
        Http tagged = http.parameter("log_comment", "a b")
                .parameter("max_block_size", 5)
                .parameter("max_threads", 7);
        String settings =
                "SELECT getSetting('log_comment'), getSetting('max_block_size'), getSetting('max_threads') = 7 FORMAT CSV";
        link.always(request -> true, Fault.stripParameters("log_comment", "max_threads"));

        assertThat(List.of(tagged.query(settings), tagged.query(settings))).containsOnly("\"\",5,0");
        link.heal();
        assertThat(tagged.query(settings)).isEqualTo("\"a b\",5,1");
    }

    @Test
    void refusesConnectionsAndComesBack() {
        link.refuseConnections();
        assertThatThrownBy(() -> insert(1)).hasCauseInstanceOf(ConnectException.class);

        link.heal();
        insert(2).orFail();

        assertThat(stored()).isEqualTo("[2]");
    }

    private Http inserts() {
        return http.parameter("query", "INSERT INTO " + table + " FORMAT TSV").parameter("async_insert", 0);
    }

    private Reply insert(int id) {
        return inserts().post(id + "\n");
    }

    private String stored() {
        return engine.query("SELECT arraySort(groupArray(id)) FROM " + table);
    }
}
