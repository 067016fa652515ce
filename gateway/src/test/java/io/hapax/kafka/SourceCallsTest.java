package io.hapax.kafka;

import static io.hapax.kafka.TestSource.BROKER;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.hapax.testing.Account;
import io.hapax.testing.Http;
import io.hapax.testing.Reply;
import io.hapax.testing.TestGateway;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SourceCallsTest {
    private static final TestGateway GATEWAY = TestGateway.shared();
    private static final String TABLE = Account.DATABASE + ".from_kafka";
    private static final String COLUMNS = " (id String) ENGINE = MergeTree ORDER BY id";
    private static TestSource source;

    @BeforeAll
    static void guardTable() {
        GATEWAY.query("CREATE TABLE " + TABLE + COLUMNS);
        GATEWAY.guard(TABLE, "id");
        source = TestSource.into(GATEWAY, TABLE, 1);
    }

    @AfterAll
    static void cleanUp() {
        source.close();
    }

    @Test
    void changingTakesInsertAndSeeingTakesInsertOrSelect() {
        String definition = source.definition().encode();
        assertThat(as(Account.INSERTER, "").put(definition).status()).isEqualTo(200);
        for (Account account : List.of(Account.SELECTOR, Account.READ_ONLY, Account.TABLE_INSERTER)) {
            boolean sees = account != Account.TABLE_INSERTER;
            int refused = sees ? 403 : 404;
            assertThat(as(account, "").put(definition).status()).isEqualTo(403);
            assertThat(as(account, "/pause").post("").status()).isEqualTo(refused);
            assertThat(as(account, "/rewind").post("{\"to\":\"start\"}").status())
                    .isEqualTo(refused);
            assertThat(as(account, "").delete().status()).isEqualTo(refused);
            assertThat(as(account, "").get().status()).isEqualTo(sees ? 200 : 404);
            String list = as(account, "").path("/admin/sources").get().orFail().text();
            assertThat(list.contains(source.topic())).isEqualTo(sees);
        }
        assertThat(source.admin("").as("inserter", "wrong").get().status()).isEqualTo(403);
        assertThat(as(Account.INSERTER, "").delete().status()).isEqualTo(200);
        assertThat(source.admin("").get().status()).isEqualTo(404);
    }

    private static Http as(Account account, String suffix) {
        return source.admin(suffix).as(account);
    }

    @Test
    void onlyListedPropertiesPassAndNoErrorRepeatsASecret() {
        for (String name : List.of(
                "sasl.jaas.config",
                "config.providers",
                "interceptor.classes",
                "metric.reporters",
                "value.deserializer",
                "partition.assignment.strategy",
                "sasl.login.callback.handler.class",
                "sasl.oauthbearer.token.endpoint.url",
                "ssl.truststore.location",
                "sasl.password",
                "ssl.keystore.key",
                "enable.auto.commit",
                "isolation.level")) {
            assertThat(refusal(source.definition(JsonObject.of(name, "swordfish"))))
                    .contains(name)
                    .doesNotContain("swordfish");
        }
        assertThat(refusal(source.definition(JsonObject.of("security.protocol", "SASL_SSL"))))
                .contains("sasl.mechanism");
        assertThat(refusal(source.definition(JsonObject.of("session.timeout.ms", "soon"))))
                .contains("session.timeout.ms");
        assertThat(refusal(source.definition().put("properties", JsonObject.of())))
                .contains("bootstrap.servers");
    }

    @Test
    void aDefinitionThatCannotWorkIsRefusedWithTheCause() {
        assertThat(refusal(source.definition().put("topics", JsonArray.of()))).contains("'topics'");
        assertThat(refusal(source.definition().put("topics", new JsonArray().addNull())))
                .contains("'topics'");
        assertThat(refusal(source.definition().put("table", "bare"))).contains("with its database");
        assertThat(refusal(source.definition().put("format", "Pretty"))).contains("no input format");
        assertThat(refusal(source.definition().put("format", "Protobuf"))).contains("schema");
        assertThat(refusal(source.definition().put("columns", JsonArray.of("absent"))))
                .contains("absent");
        for (String setting : List.of(
                "input_format_allow_errors_num",
                "input_format_values_interpret_expressions",
                "input_format_unheard_of",
                "session_id")) {
            assertThat(refusal(source.definition().put("settings", JsonObject.of(setting, 1))))
                    .contains(setting);
        }
        assertThat(refusal(source.definition().put("start", "now"))).contains("'start'");
        assertThat(refusal(source.definition().put("topicPattern", "a.*"))).contains("takes the place");
        assertThat(refusal(source.definition().put("fields", JsonObject.of("absent", "a"))))
                .contains("no column absent");
        assertThat(refusal(source.definition().put("fields", JsonObject.of("id", "a..b"))))
                .contains("not a path");
        assertThat(refusal(source.definition()
                        .put("fields", JsonObject.of("id", "a"))
                        .put("format", "CSV")))
                .contains("JSONEachRow");
        assertThat(refusal(source, 409, source.definition().put("envelope", "debezium")))
                .contains("primary-key table");
        assertThat(refusal(source.definition().put("format", "AvroConfluent"))).contains("schema.registry.url");
        for (String url : List.of("file:///swordfish", "http://user:swordfish@localhost")) {
            assertThat(refusal(source.definition(JsonObject.of("schema.registry.url", url))
                            .put("format", "AvroConfluent")))
                    .contains("http or https URL")
                    .doesNotContain("swordfish");
        }
        assertThat(source.rewind("yesterday").status()).isEqualTo(400);
    }

    private static String refusal(JsonObject definition) {
        return refusal(source, 400, definition);
    }

    private static String refusal(TestSource target, int status, JsonObject definition) {
        Reply reply = target.admin("").put(definition.encode());
        assertThat(reply.status()).as(reply.text()).isEqualTo(status);
        return reply.text();
    }

    @Test
    void aSourceNeedsAnEnforcingGuardAndAGroupAndDeadLetterTableOfItsOwn() {
        String table = GATEWAY.engine().newDatabase() + ".other";
        GATEWAY.query("CREATE TABLE " + table + COLUMNS);
        GATEWAY.query("CREATE TABLE " + table + "_dead_letters" + COLUMNS);
        try (var other = TestSource.into(GATEWAY, table, 1)) {
            assertThat(refusal(other, 409, other.definition())).contains("not guarded");
            GATEWAY.guardWith(table, JsonObject.of("key", JsonArray.of("id"), "mode", "observe"));
            assertThat(refusal(other, 409, other.definition())).contains("only observes");
            GATEWAY.guardWith(table, JsonObject.of("key", JsonArray.of("id"), "mode", "enforce"));
            assertThat(refusal(other, 409, other.definition())).contains("exists for another purpose");

            String group = source.start().getString("group");
            assertThat(refusal(other, 409, other.definition(JsonObject.of("group.id", group))))
                    .contains("belongs to another source");
            GATEWAY.query("DROP TABLE " + table + "_dead_letters");
            assertThat(source.start(source.definition().put("table", table)).getString("group"))
                    .isNotEqualTo(group);
            // Its own table is no licence to take over a source of another.
            assertThat(as(Account.INSERTER, "")
                            .put(source.definition().encode())
                            .status())
                    .isEqualTo(403);
            source.admin("").delete().orFail();
        }
    }

    @Test
    void aMistakeAboutKafkaIsShownInTheState() {
        source.start(source.definition(JsonObject.of("bootstrap.servers", BROKER.secureAddress)));
        source.awaitState("retrying", "speaks TLS");
        source.start(source.definition(
                JsonObject.of("bootstrap.servers", GATEWAY.url().getAuthority())));
        source.awaitState("retrying", GATEWAY.url().getAuthority());
        source.start(source.definition().put("topics", JsonArray.of("absent")));
        source.awaitState("retrying", "Cannot find the topic absent");
        source.admin("").delete().orFail();
    }

    @Test
    void secretsAndBrokersAreConfinedToWhatTheOperatorChose(@TempDir Path directory) throws IOException {
        Path secrets = Files.createDirectory(directory.resolve("secrets"));
        Path outside = Files.writeString(directory.resolve("outside"), "private");
        Files.writeString(secrets.resolve("inside"), "shared\n");
        var options = new SourceOptions("HAPAX_SECRET_", secrets, Set.of(BROKER.address));

        assertThat(options.secret("sasl.password", "file:inside")).isEqualTo("shared");
        for (String reference :
                List.of("file:../outside", "file:" + outside, "file:..", "env:HAPAX_CLICKHOUSE_PASSWORD")) {
            assertThatThrownBy(() -> options.secret("sasl.password", reference))
                    .hasMessageContaining("must name a secret");
        }
        assertThatThrownBy(() -> SourceOptions.DEFAULT.secret("sasl.password", "file:inside"))
                .hasMessageContaining("which is not set");
        assertThatThrownBy(() ->
                        new SourceOptions("HAPAX_SECRET_", secrets, Set.of()).secret("sasl.password", "file:inside"))
                .hasMessageContaining("--kafka-brokers");
        assertThatThrownBy(() -> options.checkAddress(BROKER.secureAddress)).hasMessageContaining("--kafka-brokers");
        assertThatThrownBy(() -> options.checkUrl("schema.registry.url", "https://localhost/"))
                .hasMessageContaining("localhost:443");
        assertThatThrownBy(() -> options.secretFile("ssl.keystore.location", "file:../outside"))
                .hasMessageContaining("--secrets-dir");
        assertThatThrownBy(() -> new SourceOptions("HAPAX_", null, Set.of())).hasMessageContaining("--secrets-prefix");
    }

    @Test
    void theProbeTriesEveryAddressOfAName() throws IOException {
        var broker = List.of(InetSocketAddress.createUnresolved(
                "kafka", URI.create("//" + BROKER.address).getPort()));
        InetAddress closed = InetAddress.getAllByName("::1")[0];
        BrokerProbe.check(broker, null, name -> new InetAddress[] {closed, InetAddress.getLoopbackAddress()});
        assertThatThrownBy(() -> BrokerProbe.check(broker, null, name -> new InetAddress[] {closed}))
                .hasMessageContaining("No broker answers");
    }
}
