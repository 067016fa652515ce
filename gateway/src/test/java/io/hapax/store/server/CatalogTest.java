package io.hapax.store.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Credentials;
import io.hapax.testing.Capability;
import io.hapax.testing.Fault;
import io.hapax.testing.FaultyLink;
import io.hapax.testing.Needs;
import io.hapax.testing.TestEngine;
import io.vertx.core.Vertx;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class CatalogTest {
    private final Vertx vertx = Vertx.vertx();

    @AfterEach
    void stop() {
        vertx.close().await();
    }

    private Catalog catalog(URI url, String user, String password) {
        return new Catalog(new ClickHouse(vertx, url, new Credentials(user, password)), null);
    }

    @Test
    void anErrorKeepsItsCodeAndTellsClientsToComeBack() throws IOException {
        TestEngine engine = TestEngine.shared();
        try (Catalog catalog = catalog(engine.url(), engine.user(), engine.password())) {
            assertThatThrownBy(() -> catalog.number("SELECT count() FROM system.none"))
                    .isInstanceOfSatisfying(ClickHouseException.class, error -> {
                        assertThat(error.code()).isEqualTo(60);
                        assertThat(error.status()).isEqualTo(503);
                    });
        }
    }

    @Test
    void aStatementWhoseAnswerIsLostIsNotSentAgain() throws IOException {
        TestEngine engine = TestEngine.shared();
        String table = engine.newDatabase() + ".t";
        engine.query("CREATE TABLE " + table + " (k UInt8) ENGINE = Memory");
        try (FaultyLink link = FaultyLink.to(engine.url());
                Catalog catalog = catalog(link.url(), engine.user(), engine.password())) {
            link.once("INSERT INTO", Fault.dropReply());

            assertThatIOException().isThrownBy(() -> catalog.execute("INSERT INTO " + table + " SELECT 1"));

            assertThat(catalog.number("SELECT count() FROM " + table)).isOne();
        }
    }

    @Test
    @Needs(Capability.EMBEDDED)
    void theAccountsProfileHidesNoRow(@TempDir Path directory) throws IOException {
        Files.writeString(Files.createDirectories(directory.resolve("users.d")).resolve("narrow.xml"), """
                <clickhouse>
                  <profiles><narrow>
                    <limit>1</limit><offset>1</offset><use_query_cache>1</use_query_cache>
                    <constraints><max_execution_time><min>1</min></max_execution_time></constraints>
                  </narrow></profiles>
                  <users><narrow><password>secret</password><profile>narrow</profile></narrow></users>
                </clickhouse>""");
        try (TestEngine engine = TestEngine.own(directory);
                Catalog catalog = catalog(engine.url(), "narrow", "secret")) {
            assertThat(catalog.strings("SELECT toString(number) FROM numbers(3)"))
                    .containsExactly("0", "1", "2");
            assertThat(catalog.number("SELECT toUInt8(getSetting('use_query_cache'))"))
                    .isZero();
        }
    }
}
