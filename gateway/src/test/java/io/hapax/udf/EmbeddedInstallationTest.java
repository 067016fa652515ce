package io.hapax.udf;

import static io.hapax.testing.GatewayCalls.patiently;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.embedded.EmbeddedClickHouse;
import io.hapax.server.Gateway;
import io.hapax.server.GatewayOptions;
import io.hapax.testing.Capability;
import io.hapax.testing.Http;
import io.hapax.testing.Needs;
import io.hapax.testing.TestEngine;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.commons.io.file.PathUtils;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The functions on an embedded ClickHouse whose directory is not new. */
@Needs(Capability.EMBEDDED)
class EmbeddedInstallationTest {
    private static final String MAPPING =
            "CREATE TABLE %s (k String, id BIGINT, PRIMARY KEY (k) NOT ENFORCED) WITH ('auto-increment.fields' = 'id')";

    @TempDir
    Path data;

    private static Http whenReady(Gateway gateway) {
        Http http = Http.to(gateway.url());
        patiently().until(() -> http.path("/admin/health").get().status() == 200);
        return http;
    }

    @Test
    void besideOtherAccountsTheFunctionsGetOnlyWhatTheyAreGranted() throws IOException {
        Path accounts = Files.createDirectories(data.resolve("clickhouse/users.d"));
        Files.writeString(accounts.resolve("analyst.xml"), """
                <clickhouse><users>
                  <analyst><password>secret</password><grants><query>GRANT SELECT ON default.open</query></grants></analyst>
                </users></clickhouse>""");
        try (var gateway = new Gateway(GatewayOptions.local(data, null))) {
            Http http = whenReady(gateway);
            http.query(MAPPING.formatted("closed"));
            http.query("INSERT INTO closed (k) VALUES ('private')");

            assertThat(http.as("analyst", "secret")
                            .post("SELECT hapax_key('default.closed', 1)")
                            .text())
                    .contains("needs the grant SELECT ON default.closed (account hapax_udf)");
        }
        Files.writeString(accounts.resolve("udf.xml"), """
                <clickhouse><users><hapax_udf>
                  <grants replace="replace"><query>GRANT SELECT ON default.closed</query></grants>
                </hapax_udf></users></clickhouse>""");
        try (var gateway = new Gateway(GatewayOptions.local(data, null))) {
            assertThat(whenReady(gateway).as("analyst", "secret").query("SELECT hapax_key('default.closed', 1)"))
                    .isEqualTo("private");
        }
    }

    /** In 0.2.0 the process itself was called hapax_id, so tables and views hold that name unexpanded. */
    @Test
    void defaultsAndViewsOfAnEarlierInstallationKeepWorking() throws IOException {
        Path home = data.resolve("clickhouse");
        var earlier = new Installation(EmbeddedClickHouse.functionsIn(home), Installation.ownJava());
        earlier.writeFunctions();
        String declarations = Files.readString(earlier.declarations()).replace("_impl", "");
        PathUtils.cleanDirectory(earlier.directory());
        Files.writeString(earlier.declarations(), declarations);
        try (TestEngine engine = TestEngine.own(home)) {
            engine.query("CREATE TABLE t (k String, id UInt64 DEFAULT hapax_id('default.ids', k)) ORDER BY k");
            engine.query("CREATE MATERIALIZED VIEW v ORDER BY id AS SELECT hapax_id('default.ids', k) AS id FROM t");
        }

        try (var gateway = new Gateway(GatewayOptions.local(data, null))) {
            Http http = whenReady(gateway);
            http.query(MAPPING.formatted("ids"));
            http.query("INSERT INTO t (k) VALUES ('a')");

            assertThat(http.query("SELECT hapax_key('default.ids', id), id = (SELECT id FROM v) FROM t"))
                    .isEqualTo("a\t1");
        }
    }
}
