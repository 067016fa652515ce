package io.hapax.admin;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.vertx.core.buffer.Buffer;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Base64;
import java.util.Map;
import java.util.Objects;
import org.apache.commons.codec.digest.DigestUtils;
import org.apache.commons.io.IOUtils;
import org.apache.commons.lang3.StringUtils;

/** The console's files and the OpenAPI description. They come from the class path and hold no data, so they need no login. */
final class PageCalls {
    private static final String INDEX = "page/index.html";

    private static final Map<String, String> TYPES = Map.of(
            "html", "text/html; charset=utf-8",
            "css", "text/css; charset=utf-8",
            "js", "text/javascript; charset=utf-8",
            "svg", "image/svg+xml",
            "yaml", "application/yaml");

    /** The files that come from Maven dependencies, by the names under which the console loads them. */
    private static final Map<String, String> LIBRARIES = Map.of(
            "preact.js", library("org.webjars.npm", "webjars", "preact") + "dist/preact.module.js",
            "preact-hooks.js", library("org.webjars.npm", "webjars", "preact") + "hooks/dist/hooks.module.js",
            "htm.js", library("org.mvnpm", "_static", "htm") + "dist/htm.module.js",
            "htm-preact.js", library("org.mvnpm", "_static", "htm") + "preact/index.module.js",
            "uplot.js", library("org.webjars.npm", "webjars", "uplot") + "dist/uPlot.esm.js",
            "uplot.css", library("org.webjars.npm", "webjars", "uplot") + "dist/uPlot.min.css");

    /** Allows only the console's own scripts and styles, and forbids building markup from strings and framing the page. */
    static final String CONTENT_SECURITY_POLICY = "default-src 'none'; script-src 'self' 'sha256-" + importMapHash()
            + "'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none';"
            + " frame-ancestors 'none'; require-trusted-types-for 'script'";

    private PageCalls() {}

    static void addTo(Routes routes) {
        routes.get("/admin", call -> serve(INDEX));
        routes.get("/admin/", call -> serve(INDEX));
        routes.get("/admin/page/:file", call -> pageFile(call.pathParam("file")));
        routes.get("/admin/openapi.yaml", call -> serve("openapi.yaml"));
    }

    private static Response pageFile(String name) throws AdminException {
        String resource = LIBRARIES.getOrDefault(name, "page/" + name);
        if (!name.matches("[a-z-]+\\.[a-z]+") || PageCalls.class.getResource(resource) == null) {
            throw new AdminException(404, "The console has no such file");
        }
        return serve(resource);
    }

    private static Response serve(String resource) {
        String type = TYPES.getOrDefault(StringUtils.substringAfterLast(resource, '.'), "application/octet-stream");
        return new Response(200, type, Buffer.buffer(read(resource)));
    }

    /** The directory of a library's files. Its version is read from its jar, so that only the POM names it. */
    private static String library(String group, String root, String name) {
        String pom = new String(read("/META-INF/maven/" + group + "/" + name + "/pom.properties"), UTF_8);
        return "/META-INF/resources/%s/%s/%s/"
                .formatted(root, name, pom.replaceFirst("(?s).*\\bversion=(\\S+).*", "$1"));
    }

    /** An import map must be inline, so the policy allows it by its hash. Browsers hash it with Unix line ends. */
    private static String importMapHash() {
        String index = new String(read(INDEX), UTF_8).replace("\r\n", "\n");
        String importMap = StringUtils.substringBetween(index, "<script type=\"importmap\">", "</script>");
        return Base64.getEncoder().encodeToString(DigestUtils.sha256(importMap));
    }

    private static byte[] read(String resource) {
        try {
            return IOUtils.toByteArray(Objects.requireNonNull(PageCalls.class.getResource(resource), resource));
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
