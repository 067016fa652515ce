package io.hapax.embedded;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.zip.GZIPOutputStream;
import org.apache.commons.codec.digest.DigestUtils;
import org.apache.commons.compress.archivers.tar.TarArchiveEntry;
import org.apache.commons.compress.archivers.tar.TarArchiveOutputStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The real npm client, against a registry on loopback that offers one tiny build. */
class ChdbCacheTest {
    private static final String PLATFORM = "tiny";
    private static final String NAME_AND_VERSION =
            "\"name\": \"@chdb/lib-tiny\", \"version\": \"" + ChdbBuild.VERSION + "\"";

    @TempDir
    Path directory;

    private final AtomicInteger downloads = new AtomicInteger();
    private byte[] archive;
    private HttpServer registry;
    private ChdbCache cache;

    @BeforeEach
    void startRegistry() throws IOException {
        archive =
                archiveOf(Map.of("package/package.json", "{" + NAME_AND_VERSION + "}", "package/libchdb.so", "engine"));
        registry = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        registry.createContext("/", this::serve);
        registry.start();
        cache = new ChdbCache(directory, new Npm(Optional.of(address())));
        assumeTrue(Programs.find("npm").isPresent());
    }

    @AfterEach
    void stopRegistry() {
        registry.stop(0);
    }

    @Test
    void racingStartsFetchOnceAndClearAwayAnInterruptedFetch() throws Exception {
        Files.writeString(
                Files.createDirectories(directory.resolve("unfinished/1")).resolve("half.tgz"), "half");
        ChdbBuild build = new ChdbBuild(PLATFORM, Optional.of(integrityOf(archive)));
        FutureTask<Optional<Path>> rival = new FutureTask<>(() -> cache.library(build));
        new Thread(rival).start();

        Path library = cache.library(build).orElseThrow();

        assertThat(library).hasContent("engine");
        assertThat(rival.get()).contains(library);
        assertThat(downloads).hasValue(1);
        assertThat(directory.toFile().list()).containsExactlyInAnyOrder("lock", "libchdb-tiny.so");
    }

    @Test
    void keepsNothingOfAPackageThatIsNotThePinnedOne() {
        ChdbBuild build = new ChdbBuild(PLATFORM, Optional.of(integrityOf(new byte[0])));

        assertThatThrownBy(() -> cache.library(build)).hasMessageContaining("is not the pinned package");

        assertThat(directory.toFile().list()).containsExactly("lock");
    }

    @Test
    void tellsABuildThatIsNotOfferedFromAFailure() throws Exception {
        assertThat(cache.library(new ChdbBuild("absent", Optional.empty()))).isEmpty();

        assertThatThrownBy(() -> cache.library(new ChdbBuild("private", Optional.empty())))
                .hasMessageContainingAll("npm cannot fetch", "E401", Npm.REGISTRY_VARIABLE);
    }

    private String address() {
        return "http://127.0.0.1:" + registry.getAddress().getPort();
    }

    private void serve(HttpExchange exchange) throws IOException {
        switch (exchange.getRequestURI().getPath()) {
            case "/@chdb/lib-tiny" -> reply(exchange, 200, versions().getBytes(UTF_8));
            case "/tiny.tgz" -> {
                downloads.incrementAndGet();
                reply(exchange, 200, archive);
            }
            case "/@chdb/lib-private" -> reply(exchange, 401, "{}".getBytes(UTF_8));
            default -> reply(exchange, 404, "{}".getBytes(UTF_8));
        }
    }

    private String versions() {
        return """
                {"name": "@chdb/lib-tiny",
                 "versions": {"%s": {%s, "dist": {"tarball": "%s/tiny.tgz", "integrity": "%s"}}}}
                """.formatted(ChdbBuild.VERSION, NAME_AND_VERSION, address(), integrityOf(archive));
    }

    private static void reply(HttpExchange exchange, int status, byte[] body) throws IOException {
        try (exchange) {
            exchange.sendResponseHeaders(status, body.length);
            exchange.getResponseBody().write(body);
        }
    }

    private static String integrityOf(byte[] bytes) {
        return "sha512-" + Base64.getEncoder().encodeToString(DigestUtils.sha512(bytes));
    }

    private static byte[] archiveOf(Map<String, String> files) throws IOException {
        var bytes = new ByteArrayOutputStream();
        try (var tar = new TarArchiveOutputStream(new GZIPOutputStream(bytes))) {
            for (var file : files.entrySet()) {
                var entry = new TarArchiveEntry(file.getKey());
                entry.setSize(file.getValue().length());
                tar.putArchiveEntry(entry);
                tar.write(file.getValue().getBytes(UTF_8));
                tar.closeArchiveEntry();
            }
        }
        return bytes.toByteArray();
    }
}
