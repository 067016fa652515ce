package io.hapax.admin;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Reply;
import io.hapax.testing.TestGateway;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.net.Socket;
import java.util.Scanner;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RoutingTest {
    private static final TestGateway GATEWAY = TestGateway.shared();

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            GET /admin/health HTTP/1.0                                  | 200 | "ok"
            POST /admin/tables HTTP/1.0                                 | 405 | does not take POST
            GET /admin/tables/a.%zz HTTP/1.0                            | 400 | "error"
            GET /admin/tables?a=%zz HTTP/1.0                            | 400 | "error"
            GET /admin/page/..%2Fopenapi.yaml HTTP/1.0                  | 404 | no such file
            GET /admin/x/../health HTTP/1.0                             | 404 | no such admin call
            'PUT /admin/tables/a.b HTTP/1.0\r\nContent-Length: 5000000' | 413 | at most 4 MiB
            """)
    void everyRequestIsAnsweredInJson(String head, int status, String text) throws IOException {
        try (var socket = new Socket(GATEWAY.url().getHost(), GATEWAY.url().getPort())) {
            socket.setSoTimeout(30_000);
            socket.getOutputStream().write((head + "\r\n\r\n").getBytes(UTF_8));

            assertThat(new Scanner(socket.getInputStream(), UTF_8)
                            .useDelimiter("}\n")
                            .next())
                    .startsWith("HTTP/1.0 " + status)
                    .contains("application/json", text);
        }
    }

    @Test
    void jsonThatCurlLabelsAsAFormIsReadAsJson() {
        Reply reply = GATEWAY.admin("default.missing")
                .header("Content-Type", "application/x-www-form-urlencoded")
                .put("{\"key\": [\"100%" + "k".repeat(20_000) + "\"]}");

        assertThat(reply.text()).contains("does not exist");
    }

    @Test
    void aDatabaseMayHaveADotAndATableASlashOrAPlus() {
        String database = GATEWAY.engine().newDatabase();
        GATEWAY.query("CREATE DATABASE `" + database + ".eu`");
        GATEWAY.query("CREATE TABLE `" + database + ".eu`.`a/b+c.d` (k String) ENGINE = MergeTree ORDER BY k");
        String path = database + "%2Eeu.a%2Fb+c.d";

        JsonObject guarded = GATEWAY.guard(path, "k");

        assertThat(guarded.getString("table")).isEqualTo(database + ".eu.a/b+c.d");
        assertThat(GATEWAY.http().path(guarded.getString("path")).get().status())
                .isEqualTo(200);
        GATEWAY.release(path);
    }
}
