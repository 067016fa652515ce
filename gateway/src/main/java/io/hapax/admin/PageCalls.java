package io.hapax.admin;

import io.vertx.core.buffer.Buffer;
import io.vertx.core.http.HttpMethod;
import java.io.IOException;
import java.io.InputStream;
import java.util.List;
import java.util.Map;

/** The status page and the OpenAPI description. They come from the jar and hold no data, so they need no login. */
final class PageCalls {
    private static final Map<String, String> TYPES = Map.of(
            "html", "text/html; charset=utf-8",
            "css", "text/css; charset=utf-8",
            "js", "text/javascript; charset=utf-8",
            "svg", "image/svg+xml",
            "yaml", "application/yaml");

    private PageCalls() {}

    static List<Endpoint> endpoints() {
        return List.of(
                new Endpoint(HttpMethod.GET, "/admin", call -> resource("page/index.html")),
                new Endpoint(HttpMethod.GET, "/admin/", call -> resource("page/index.html")),
                new Endpoint(HttpMethod.GET, "/admin/page/{file}", call -> resource("page/" + call.segment("file"))),
                new Endpoint(HttpMethod.GET, "/admin/openapi.yaml", call -> resource("openapi.yaml")));
    }

    private static Answer resource(String name) throws IOException {
        String type = TYPES.get(name.replaceFirst("^(page/)?[a-z]+\\.", ""));
        try (InputStream file = type == null ? null : PageCalls.class.getResourceAsStream(name)) {
            if (type == null || file == null) {
                throw new AdminException(404, "The status page has no such file");
            }
            return new Answer(200, type, Buffer.buffer(file.readAllBytes()));
        }
    }
}
