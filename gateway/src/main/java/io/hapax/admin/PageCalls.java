package io.hapax.admin;

import io.vertx.core.buffer.Buffer;
import java.io.IOException;
import java.io.InputStream;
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

    static void addTo(Routes routes) {
        routes.get("/admin", call -> resource("page/index.html"));
        routes.get("/admin/", call -> resource("page/index.html"));
        routes.get("/admin/page/:file", call -> resource("page/" + call.pathParam("file")));
        routes.get("/admin/openapi.yaml", call -> resource("openapi.yaml"));
    }

    private static Response resource(String name) throws IOException {
        String type = TYPES.get(name.replaceFirst("^(page/)?[a-z]+\\.", ""));
        try (InputStream file = type == null ? null : PageCalls.class.getResourceAsStream(name)) {
            if (type == null || file == null) {
                throw new AdminException(404, "The status page has no such file");
            }
            return new Response(200, type, Buffer.buffer(file.readAllBytes()));
        }
    }
}
