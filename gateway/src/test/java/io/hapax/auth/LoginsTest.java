package io.hapax.auth;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.Credentials;
import io.hapax.clickhouse.UrlParameters;
import io.hapax.testing.Account;
import io.hapax.testing.Capability;
import io.hapax.testing.Needs;
import io.hapax.testing.TestEngine;
import io.vertx.core.MultiMap;
import io.vertx.core.Vertx;
import java.io.IOException;
import java.util.Arrays;
import java.util.Map;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class LoginsTest {
    private static final Credentials ENGINE = new Credentials("engine", "secret");

    /** Only ever text: nothing connects to it. */
    private static final String ELSEWHERE = "203.0.113.7";

    private static Vertx vertx;
    private static ClickHouse clickHouse;

    @BeforeAll
    static void connect() {
        vertx = Vertx.vertx();
        clickHouse = new ClickHouse(vertx, TestEngine.shared().url(), ENGINE);
    }

    @AfterAll
    static void disconnect() {
        vertx.close().await();
    }

    private static Credentials logIn(Credentials engine, String address, String uri, Map<String, String> headers)
            throws IOException {
        return new Logins(clickHouse, engine, pass -> {})
                .of(MultiMap.caseInsensitiveMultiMap().addAll(headers), UrlParameters.of(uri), address);
    }

    @ParameterizedTest
    @ValueSource(strings = {"localhost:8124", "127.0.0.1:8124", "[::1]:8124"})
    void theGatewaysOwnPagesMayUseTheEmbeddedEngine(String host) throws IOException {
        var headers = Map.of("Host", host, "Origin", "http://" + host, "Sec-Fetch-Site", "same-origin");
        assertThat(logIn(ENGINE, "127.0.0.1", "/", headers)).isEqualTo(ENGINE);
    }

    @ParameterizedTest
    @CsvSource({
        "Host, rebound.example:8124",
        "Host, 127.0.0.1.example",
        "Origin, http://localhost:3000",
        "Origin, null",
        "Sec-Fetch-Site, cross-site",
        "Sec-Fetch-Site, same-site"
    })
    void anotherSitesPageMayNot(String header, String value) {
        assertThatThrownBy(() -> logIn(ENGINE, "127.0.0.1", "/", Map.of(header, value)))
                .hasMessageContaining("another site");
    }

    @ParameterizedTest
    @ValueSource(strings = {"/", "/?user=loopback_only", "/?user=loopback_only&password=any"})
    void aRemoteClientIsNotAdmittedToAnAccountWithoutAPassword(String uri) {
        for (Credentials engine : Arrays.asList(ENGINE, null)) {
            assertThatThrownBy(() -> logIn(engine, ELSEWHERE, uri, Map.of("X-Forwarded-For", "127.0.0.1")))
                    .hasMessageContaining("needs an account with a password");
        }
    }

    @Test
    @Needs(Capability.ACCOUNTS)
    void aRemoteClientIsAdmittedToAnAccountWithOne() throws IOException {
        var inserter = new Credentials(Account.INSERTER.user(), Account.INSERTER.password());
        assertThat(logIn(null, ELSEWHERE, "/", inserter.headers())).isEqualTo(inserter);
    }

    @ParameterizedTest
    @ValueSource(strings = {"Bearer secret", "Basic secret!", "Basic OnNlY3JldA=="})
    void aMalformedLoginIsRefusedWithoutBeingRepeated(String authorization) {
        assertThatThrownBy(() -> logIn(null, "127.0.0.1", "/", Map.of("Authorization", authorization)))
                .hasMessageStartingWith("Code: 516")
                .hasMessageNotContaining("secret");
    }
}
