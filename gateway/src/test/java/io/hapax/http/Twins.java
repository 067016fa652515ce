package io.hapax.http;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Reply;
import io.hapax.testing.TestGateway;
import java.util.List;
import java.util.Map;

/** A guarded table and a plain one with the same columns, so that an insert can be compared with a direct one. */
final class Twins implements AutoCloseable {
    final String database;
    final String guarded;
    private final String plain;
    private final String key;
    private final TestGateway gateway = TestGateway.shared();

    Twins(String columns, String... key) {
        this.database = gateway.engine().newDatabase();
        this.guarded = database + ".t";
        this.plain = database + ".plain";
        this.key = String.join(", ", key);
        gateway.engine().query("CREATE TABLE " + guarded + " (" + columns + ") ENGINE = MergeTree ORDER BY tuple()");
        gateway.engine()
                .query("CREATE TABLE " + plain + " (" + columns.replaceAll(" TTL [^,]*", "") + ") ENGINE = Memory");
        gateway.guard(guarded, key);
    }

    /** Sends {@code INSERT INTO table} and the rest both ways, expects the same verdict, and returns the gateway's. */
    Reply insert(String rest, byte[] body, Map<String, String> settings) {
        Reply direct = gateway.engine()
                .http()
                .parameters(settings)
                .parameter("query", "INSERT INTO " + plain + " " + rest)
                .post(body);
        Reply through = gateway.http()
                .parameters(settings)
                .parameter("query", "INSERT INTO " + guarded + " " + rest)
                .post(body);
        assertThat(List.of(through.status(), through.exceptionCode()))
                .as("%s, directly %s", through, direct)
                .isEqualTo(List.of(direct.status(), direct.exceptionCode()));
        return through;
    }

    Reply insert(String rest, String body) {
        return insert(rest, body.getBytes(UTF_8), Map.of());
    }

    /** The guarded table holds the plain one's first row of each key. */
    void assertFirstRowsAreStored() {
        String rows = "SELECT arraySort(groupArray(formatRow('TSV', *))) FROM ";
        String[] both = gateway.engine()
                .http()
                .parameters(Map.of("max_threads", "1", "asterisk_include_materialized_columns", "1"))
                .query("SELECT (" + rows + guarded + "), (" + rows + "(SELECT * FROM " + plain + " LIMIT 1 BY " + key
                        + "))")
                .split("\t", -1);
        assertThat(both[0]).isEqualTo(both[1]);
    }

    @Override
    public void close() {
        gateway.release(guarded);
    }
}
