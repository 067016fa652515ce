package io.hapax.clients;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.clickhouse.client.api.Client;
import com.clickhouse.client.api.ServerException;
import com.clickhouse.data.ClickHouseFormat;
import io.hapax.testing.Capability;
import io.hapax.testing.Needs;
import io.hapax.testing.TestGateway;
import java.io.ByteArrayInputStream;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.UUID;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@Needs(Capability.HTTP_HANDLER)
class JavaClientsTest {
    private static final TestGateway GATEWAY = TestGateway.shared();
    private static final Instant USED_AT = Instant.parse("2026-03-01T12:00:00.123Z");
    private static String database;

    /** A row for client-v2 to serialise. */
    public static final class Metric {
        private final String id;

        Metric(String id) {
            this.id = id;
        }

        public String getId() {
            return id;
        }

        public Instant getUsedAt() {
            return USED_AT;
        }
    }

    @BeforeAll
    static void guard() {
        database = GATEWAY.engine().newDatabase();
        GATEWAY.query("CREATE TABLE " + database
                + ".t (id String, used_at DateTime64(3, 'UTC') DEFAULT now()) ENGINE = MergeTree ORDER BY id");
        GATEWAY.guard(database + ".t", "id");
    }

    @AfterAll
    static void release() {
        GATEWAY.release(database + ".t");
    }

    private static Properties options(String pairs) {
        var options = new Properties();
        options.setProperty("user", GATEWAY.engine().user());
        options.setProperty("password", GATEWAY.engine().password());
        Stream.of(pairs.split(" ", -1))
                .map(pair -> pair.split("=", 2))
                .forEach(pair -> options.setProperty(pair[0], pair[1]));
        return options;
    }

    private static void assertStoredOnce(String prefix, int keys) {
        assertThat(GATEWAY.query("SELECT count(), uniqExact(id), any(used_at) FROM " + database
                        + ".t WHERE startsWith(id, '" + prefix + "')"))
                .isEqualTo(keys + "\t" + keys + "\t2026-03-01 12:00:00.123");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "compress=false",
                "decompress=true",
                "decompress=true client.use_http_compression=true",
                "beta.row_binary_for_simple_insert=true",
                "beta.row_binary_for_simple_insert=true decompress=true"
            })
    void jdbcStoresABatchOnce(String pairs) throws SQLException {
        String prefix = UUID.randomUUID().toString();
        try (Connection connection =
                DriverManager.getConnection("jdbc:clickhouse:" + GATEWAY.url() + "/" + database, options(pairs))) {
            for (int round = 0; round < 2; round++) {
                try (PreparedStatement insert = connection.prepareStatement("INSERT INTO t VALUES (?, ?)")) {
                    for (int row = 0; row < 4; row++) {
                        insert.setString(1, prefix + row % 3);
                        insert.setObject(2, USED_AT);
                        insert.addBatch();
                    }
                    assertThat(insert.executeBatch()).hasSize(4);
                }
            }
            try (var statement = connection.createStatement()) {
                assertThat(statement.executeUpdate("INSERT INTO t (id) VALUES ('" + prefix + "0')"))
                        .isZero();
                assertThatThrownBy(() -> statement.executeUpdate("INSERT INTO t (none) VALUES (1)"))
                        .hasMessageContaining("No such column none");
            }
        }
        assertStoredOnce(prefix, 3);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "compress=false",
                "decompress=true",
                "decompress=true client.use_http_compression=true",
                "client.http.use_form_request_for_query=true"
            })
    void clientV2StoresObjectsAndStreamsOnce(String pairs) throws Exception {
        String prefix = UUID.randomUUID().toString();
        var builder = new Client.Builder().addEndpoint(GATEWAY.url().toString()).setDefaultDatabase(database);
        options(pairs).forEach((name, value) -> builder.setOption((String) name, (String) value));
        try (Client client = builder.build()) {
            assertThat(client.ping()).isTrue();
            client.register(Metric.class, client.getTableSchema("t"));
            List<Metric> metrics = List.of(new Metric(prefix + 0), new Metric(prefix + 1), new Metric(prefix + 0));
            byte[] csv = (prefix + "1,0\n" + prefix + "2," + "2026-03-01 12:00:00.123\n").getBytes(UTF_8);
            for (int firstTime : new int[] {1, 0}) {
                try (var objects = client.insert("t", metrics).get();
                        var stream = client.insert("t", new ByteArrayInputStream(csv), ClickHouseFormat.CSV)
                                .get();
                        var query = client.query(
                                        "INSERT INTO t VALUES ({id:String}, '2026-03-01 12:00:00.123')",
                                        Map.of("id", prefix + 3))
                                .get()) {
                    assertThat(List.of(objects.getWrittenRows(), stream.getWrittenRows(), query.getWrittenRows()))
                            .containsExactly(2L * firstTime, (long) firstTime, (long) firstTime);
                }
            }
            assertThatThrownBy(() ->
                            client.query("INSERT INTO t (none) VALUES (1)").get())
                    .isInstanceOfSatisfying(
                            ServerException.class,
                            error -> assertThat(error.getCode()).isEqualTo(16));
        }
        assertStoredOnce(prefix, 4);
    }
}
