package io.hapax.admin;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.dataformat.yaml.YAMLMapper;
import com.networknt.schema.JsonSchemaFactory;
import com.networknt.schema.SpecVersion;
import io.hapax.cleanup.Cleanups;
import io.hapax.store.server.Json;
import io.hapax.testing.Account;
import io.hapax.testing.Http;
import io.hapax.testing.Reply;
import io.hapax.testing.TestGateway;
import java.io.IOException;
import java.net.http.HttpRequest.BodyPublishers;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Pattern;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

class OpenApiTest {
    private static final String FILE = "gateway/src/main/resources/io/hapax/admin/openapi.yaml";
    private static final TestGateway GATEWAY = TestGateway.shared();
    private static JsonNode description;

    private final Set<String> called = new TreeSet<>();
    private final Map<String, String> segments = new HashMap<>();

    @BeforeAll
    static void fetchTheDescription() throws IOException {
        description = new YAMLMapper()
                .readTree(GATEWAY.http()
                        .path("/admin/openapi.yaml")
                        .get()
                        .orFail()
                        .body());
    }

    @Test
    void everyCallIsDescribedAndNothingElse() throws IOException {
        String listing = Json.MAPPER
                .readTree(GATEWAY.http().path("/admin/unknown").get().body())
                .path("error")
                .asText();
        List<String> served = List.of(listing.replaceFirst(".*: ", "").split(", ", -1));

        assertThat(described())
                .as("Under `paths` in %s, add each call that is not found, and remove each that is not expected", FILE)
                .containsExactlyInAnyOrderElementsOf(served);
    }

    @Test
    void realCallsAndTheirRepliesFitTheDescription() throws IOException {
        try (var table = new TroubledTable(GATEWAY)) {
            segments.putAll(Map.of("table", table.name, "name", "described", "file", "style.css"));
            callTables(table);
            callSources(table);
            for (String open : List.of("", "/", "/health", "/openapi.yaml", "/page/{file}")) {
                call(200, "GET /admin" + open, "");
            }
            call(200, "GET /metrics", "");
            call(GATEWAY.http().as(Account.NOBODY), 403, "DELETE /admin/tables/{table}", "");
            call(200, "DELETE /admin/tables/{table}", "");
        }
        callPrimaryKeyTable();

        assertThat(called)
                .as("In this test, add a line call(status, \"METHOD /path\", body) for each call that is not found")
                .containsAll(described());
    }

    private void callTables(TroubledTable table) throws IOException {
        String keys = "{\"keys\": [{\"id\": \"poison-1\"}, {\"id\": \"absent\"}]}";
        call(200, "PUT /admin/tables/{table}", "{\"key\": [\"id\"], \"auditDays\": 1, \"mode\": \"enforce\"}");
        segments.put("id", table.raiseDoubt());
        call(200, "GET /admin/tables", "");
        call(200, "GET /admin/tables/{table}", "");
        call(200, "POST /admin/tables/{table}/keys", keys);
        call(200, "POST /admin/tables/{table}/verify", "");
        call(200, "POST /admin/tables/{table}/forget", keys);
        call(200, "DELETE /admin/tables/{table}/doubts/{id}", "");
        segments.put("id", table.raiseDoubt());
        table.mendView();
        call(200, "POST /admin/tables/{table}/doubts/{id}/repair", "{\"how\": \"rebuild\"}");
        call(200, "POST /admin/tables/{table}/deduplicate", "{\"dryRun\": true}");
        Cleanups.deduplicate(GATEWAY::admin, table.name);
        call(200, "GET /admin/tables/{table}/deduplicate", "");
        call(200, "POST /admin/tables/{table}/erase", keys);
        call(200, "GET /admin/tables/{table}/history", "");
        call(200, "GET /admin/history", "");
        call(200, "GET /admin/catalog", "");
        call(200, "GET /admin/tables/{table}/columns", "");
        call(200, "POST /admin/tables/{table}/doctor", "{\"key\": [\"id\"]}");
        GATEWAY.insert(table.name, "CSV", "twice\ntwice\n").orFail();
        call(200, "GET /admin/tables/{table}/duplicates", "");
    }

    private void callPrimaryKeyTable() throws IOException {
        String table = GATEWAY.engine().newDatabase() + ".latest";
        segments.put("table", table);
        GATEWAY.query("CREATE TABLE " + table + " (id STRING, n INT, PRIMARY KEY (id) NOT ENFORCED)");
        GATEWAY.insert(table, "CSV", "a,1\n").orFail();
        call(200, "GET /admin/tables/{table}", "");
        call(200, "POST /admin/tables/{table}/lookup", "{\"keys\": [{\"id\": \"a\"}, {\"id\": \"b\"}]}");
        call(200, "GET /admin/tables/{table}/changelog", "");
        call(200, "GET /admin/tables/{table}/rows", "");
        segments.put("function", "hapax_key");
        call(200, "POST /admin/tables/{table}/functions/{function}", "");
        GATEWAY.query("DROP TABLE " + table);
    }

    /** The tests of the sources have a broker; here a rewind is only refused. */
    private void callSources(TroubledTable table) throws IOException {
        call(200, "PUT /admin/sources/{name}", table.sourceWithoutBroker());
        call(200, "GET /admin/sources", "");
        call(200, "GET /admin/sources/{name}", "");
        call(200, "GET /admin/sources/{name}/dead-letters", "");
        call(200, "POST /admin/sources/{name}/dead-letters/retry", "");
        call(200, "POST /admin/sources/{name}/pause", "");
        call(200, "POST /admin/sources/{name}/resume", "");
        call(200, "DELETE /admin/sources/{name}", "");
        call(404, "POST /admin/sources/{name}/rewind", "{\"to\": \"start\"}");
    }

    private static Set<String> described() {
        var calls = new TreeSet<String>();
        description
                .path("paths")
                .forEachEntry((path, item) -> item.forEachEntry((method, operation) -> {
                    if (operation.has("responses")) {
                        calls.add(method.toUpperCase(Locale.ROOT) + " " + path);
                    }
                }));
        return calls;
    }

    private void call(int status, String call, String body) throws IOException {
        call(GATEWAY.http(), status, call, body);
    }

    private void call(Http caller, int status, String call, String body) throws IOException {
        String[] parts = call.split(" ", 2);
        String path = Pattern.compile("\\{(\\w+)}").matcher(parts[1]).replaceAll(name -> segments.get(name.group(1)));
        Reply reply = caller.path(path).send(parts[0], BodyPublishers.ofString(body));
        assertThat(reply.status()).as("%s: %s", call, reply).isEqualTo(status);

        JsonNode operation = description.path("paths").path(parts[1]).path(parts[0].toLowerCase(Locale.ROOT));
        if (!body.isEmpty()) {
            assertFits(operation.path("requestBody"), "application/json", body, "the body of " + call);
        }
        JsonNode responses = operation.path("responses");
        JsonNode response = responses.path(responses.has("" + status) || status < 300 ? "" + status : "default");
        assertFits(
                response.has("$ref")
                        ? description.at(response.get("$ref").asText().substring(1))
                        : response,
                reply.header("Content-Type").replaceFirst(";.*", ""),
                reply.text(),
                "the reply " + status + " to " + call);
        called.add(call);
    }

    private static void assertFits(JsonNode message, String type, String text, String what) throws IOException {
        JsonNode content = message.path("content").path(type);
        assertThat(content.isObject())
                .as("In %s, describe %s as %s", FILE, what, type)
                .isTrue();
        if (type.equals("application/json")) {
            ObjectNode schema = content.get("schema").deepCopy();
            schema.set("$defs", description.at("/components/schemas"));
            assertThat(JsonSchemaFactory.getInstance(SpecVersion.VersionFlag.V202012)
                            .getSchema(schema.toString().replace("#/components/schemas/", "#/$defs/"))
                            .validate(Json.MAPPER.readTree(text)))
                    .as("In %s, make the schema fit %s, which was %s", FILE, what, text)
                    .isEmpty();
        }
    }
}
