package io.hapax.cli;

import io.hapax.clickhouse.Credentials;
import io.hapax.embedded.BillingDemo;
import io.hapax.server.Gateway;
import io.hapax.server.GatewayOptions;
import io.vertx.core.http.HttpMethod;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.commons.io.file.PathUtils;
import picocli.CommandLine.Command;

@Command(
        name = "demo",
        description =
                "Bills the same redelivered metrics through a guarded and a plain table, and compares the totals.")
final class DemoCommand implements Subcommand {
    @Override
    public int run(Terminal terminal) throws IOException {
        Path data = Files.createTempDirectory("hapax-demo");
        terminal.say("Starting an embedded ClickHouse and the gateway");
        try (var gateway = new Gateway(GatewayOptions.local(data, null));
                var http = Endpoint.connect(
                        new GatewayOptions.Upstream(gateway.url(), new Credentials("default", ""), null))) {
            var demo = new BillingDemo(http, terminal.out());
            demo.createTables();
            new AdminClient(http)
                    .call(HttpMethod.PUT, "/admin/tables/billing.usage", Map.of("key", List.of("metric_id")));
            return demo.bill() ? Main.OK : Main.NEEDS_ATTENTION;
        } finally {
            PathUtils.deleteDirectory(data);
        }
    }
}
