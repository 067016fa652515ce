package io.hapax.embedded;

import io.hapax.streams.Futures;
import io.hapax.udf.Connection;
import io.hapax.udf.Installation;
import io.vertx.core.Handler;
import io.vertx.core.Vertx;
import io.vertx.core.http.HttpServer;
import io.vertx.core.http.HttpServerOptions;
import io.vertx.core.http.HttpServerRequest;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.regex.Pattern;
import org.apache.commons.codec.digest.DigestUtils;

/**
 * The SQL functions of the embedded ClickHouse. They call a loopback port of their own, so they work whatever address
 * and certificate the gateway has, and while it lets its last inserts end. Their password is new at every start.
 */
public final class EmbeddedFunctions {
    private static final String LOOPBACK = "127.0.0.1";
    private static final Pattern FUNCTION_PATH = Pattern.compile("/admin/tables/[^/]+/functions/[^/]+");

    /** An Enum's type has all its names, and travels in the URL. */
    private static final int MAX_URL_BYTES = 1 << 20;

    private static final String ACCOUNT = """
            <users><%1$s>
              <password_sha256_hex>%2$s</password_sha256_hex>
              <grants><query>GRANT %3$s ON *.*</query></grants>
            </%1$s></users>""";

    private final Installation installation;
    private final String password;
    private final Path engineDirectory;

    /** Writes the functions' files, which must exist before the engine starts. */
    public EmbeddedFunctions(Path engineDirectory) throws IOException {
        this.engineDirectory = engineDirectory;
        installation = new Installation(EmbeddedClickHouse.functionsIn(engineDirectory), Installation.ownJava());
        // The last start's port may be another program's by now.
        installation.disconnect();
        installation.writeFunctions();
        password = installation.password();
    }

    /**
     * The functions' account, for the engine's {@code users.xml}. Any account can call the functions, so they are granted
     * all tables only if the engine has no account but the gateway's.
     */
    String account() throws IOException {
        String privileges = EngineDirectory.hasOwnAccounts(engineDirectory) ? "USAGE" : "SELECT, INSERT";
        return ACCOUNT.formatted(Installation.DEFAULT_USER, DigestUtils.sha256Hex(password), privileges);
    }

    /** Listens until Vert.x is closed. */
    public void serve(Vertx vertx, Handler<HttpServerRequest> admin) throws IOException {
        HttpServer server = vertx.createHttpServer(
                        new HttpServerOptions().setHttp2ClearTextEnabled(false).setMaxInitialLineLength(MAX_URL_BYTES))
                .requestHandler(request -> {
                    if (FUNCTION_PATH.matcher(request.path()).matches()) {
                        admin.handle(request);
                    } else {
                        request.response().setStatusCode(404).end();
                    }
                });
        int port = Futures.await(server.listen(0, LOOPBACK), Duration.ofSeconds(30))
                .actualPort();
        URI url = URI.create("http://" + LOOPBACK + ":" + port);
        installation.connect(new Connection(List.of(url), Installation.DEFAULT_USER, password, ""));
    }
}
