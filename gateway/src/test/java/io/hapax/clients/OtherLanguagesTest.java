package io.hapax.clients;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Capability;
import io.hapax.testing.Needs;
import io.hapax.testing.TestGateway;
import java.io.IOException;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * ClickHouse's own Python, Go, Rust and Node clients, with the gateway's address in place of the server's. Each
 * {@link Client} takes {@code URL DATABASE METHOD id=amount...}, inserts those rows into the table {@code usage}, and
 * prints the table's total.
 */
@Tag("long")
@Needs(Capability.HTTP_HANDLER)
class OtherLanguagesTest {
    private final TestGateway gateway = TestGateway.shared();
    private final String database = gateway.engine().newDatabase();

    @ParameterizedTest
    @CsvSource({
        "PYTHON, rows",
        "PYTHON, pandas",
        "PYTHON, arrow",
        "PYTHON, sqlalchemy",
        "GO, plain",
        "GO, lz4",
        "GO, gzip",
        "RUST, validated",
        "RUST, unvalidated",
        "NODE, arrays",
        "NODE, objects",
        "NODE, gzip"
    })
    void theFirstRowOfEachKeyIsStoredOnce(Client client, String method) throws Exception {
        String table = database + ".usage";
        gateway.query("CREATE TABLE " + table + " (id String, amount Int64) ENGINE = MergeTree ORDER BY amount");
        gateway.guard(table, "id");
        try {
            assertThat(insert(client, method, "a=1", "b=2", "a=100")).isEqualTo("3");
            assertThat(insert(client, method, "b=100", "c=4")).isEqualTo("7");
            assertThat(insert(client, method, "a=1", "b=2")).isEqualTo("7");
            assertThat(gateway.engine().query("SELECT * FROM " + table + " ORDER BY id"))
                    .isEqualTo("a\t1\nb\t2\nc\t4");
        } finally {
            gateway.release(table);
        }
    }

    private String insert(Client client, String method, String... rows) throws IOException, InterruptedException {
        List<String> arguments = Stream.concat(Stream.of(gateway.url().toString(), database, method), Stream.of(rows))
                .toList();
        return client.run(gateway.engine(), arguments);
    }
}
