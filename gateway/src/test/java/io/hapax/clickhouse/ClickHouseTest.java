package io.hapax.clickhouse;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.hapax.testing.Capability;
import io.hapax.testing.Fault;
import io.hapax.testing.FaultyLink;
import io.hapax.testing.Needs;
import io.hapax.testing.TestEngine;
import io.vertx.core.Vertx;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

class ClickHouseTest {
    private static final TestEngine ENGINE = TestEngine.shared();
    private static Vertx vertx;
    private static FaultyLink link;
    private static ClickHouse clickHouse;

    @BeforeAll
    static void connect() {
        vertx = Vertx.vertx();
        link = FaultyLink.to(ENGINE.url());
        clickHouse = new ClickHouse(vertx, link.url(), new Credentials(ENGINE.user(), ENGINE.password()));
    }

    @AfterAll
    static void disconnect() {
        vertx.close().await();
        link.close();
    }

    @Test
    @Needs(Capability.HTTP_HANDLER)
    void aLateErrorIsThrownAndNeverReadAsData() throws IOException {
        var read = new ByteArrayOutputStream();
        Request failing = Request.of("SELECT throwIf(number = 3000000) FROM numbers(4000000) FORMAT RowBinary");
        try (Reply reply = clickHouse.send(failing)) {
            assertThatThrownBy(() -> reply.body().transferTo(read))
                    .isInstanceOfSatisfying(
                            ClickHouseException.class,
                            error -> assertThat(error.code()).isEqualTo(395));
        }
        assertThat(Arrays.equals(read.toByteArray(), new byte[read.size()])).isTrue();
    }

    @Test
    void onlyClickHousesOwnErrorSaysThatAStatementHasEnded() {
        link.once("carried", Fault.replaceReply(200, Map.of(Reply.EXCEPTION_CODE, "319"), "Code: 319."));
        link.once("proxied", Fault.replaceReply(502, Map.of(), "Bad Gateway"));
        link.once("dropped", Fault.dropReply());
        assertThatThrownBy(() -> clickHouse.text(Request.of("SELECT 'carried'")))
                .isInstanceOfSatisfying(
                        ClickHouseException.class,
                        error -> assertThat(error.status()).isEqualTo(500));
        for (String unknown : List.of("SELECT 'proxied'", "SELECT 'dropped'")) {
            assertThatThrownBy(() -> clickHouse.text(Request.of(unknown))).isExactlyInstanceOf(IOException.class);
        }
    }

    @Test
    void anUploadWhoseWriterFailsIsNeverEnded() throws IOException {
        String table = ENGINE.newDatabase() + ".t";
        ENGINE.query("CREATE TABLE " + table + " (k UInt8) ENGINE = Memory");
        Request insert = Request.of("INSERT INTO " + table + " FORMAT RowBinary");
        assertThatThrownBy(() -> clickHouse.text(insert.body(out -> {
                    out.write(new byte[100_000]);
                    throw new IOException("no more");
                })))
                .hasMessage("no more");
        clickHouse.text(insert.body(out -> out.write(new byte[300_000])));
        assertThat(ENGINE.query("SELECT count() FROM " + table)).isEqualTo("300000");
    }
}
