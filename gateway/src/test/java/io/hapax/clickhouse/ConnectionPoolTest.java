package io.hapax.clickhouse;

import static org.assertj.core.api.Assertions.assertThat;

import io.vertx.core.Future;
import io.vertx.core.Vertx;
import io.vertx.core.http.HttpConnection;
import io.vertx.core.http.HttpServerRequest;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/**
 * A real server closes an idle connection under a request only within a moment of its time-out. This one widens that moment to
 * the last three eighths, as if the machines were so busy that their timers were that far apart.
 */
class ConnectionPoolTest {
    private static final Duration KEEP_ALIVE = Duration.ofSeconds(4);
    private static final Duration CLOSES_AFTER = Duration.ofMillis(2500);

    private final Vertx vertx = Vertx.vertx();
    private final Map<HttpConnection, Long> lastUsed = new ConcurrentHashMap<>();
    private final int port = vertx.createHttpServer()
            .requestHandler(this::serve)
            .listen(0, "127.0.0.1")
            .await()
            .actualPort();
    private final ClickHouse clickHouse =
            new ClickHouse(vertx, URI.create("http://127.0.0.1:" + port), new Credentials("user", ""));

    private void serve(HttpServerRequest request) {
        long now = System.nanoTime();
        Long before = lastUsed.put(request.connection(), now);
        if (before != null && now - before > CLOSES_AFTER.toNanos()) {
            request.connection().close();
            return;
        }
        Future<Void> unused = request.body()
                .compose(body -> request.response()
                        .putHeader("Keep-Alive", "timeout=" + KEEP_ALIVE.toSeconds() + ", max=9999")
                        .end(String.valueOf(body.length())));
    }

    @AfterEach
    void stop() {
        vertx.close().await();
    }

    @Test
    void aConnectionThatTheServerMayBeClosingIsNotUsed() throws IOException, InterruptedException {
        clickHouse.text(Request.of("SELECT 1"));
        Thread.sleep(CLOSES_AFTER.plusMillis(100).toMillis());

        String received = clickHouse.text(Request.of("INSERT").body(out -> out.write(new byte[1 << 20])));

        assertThat(received).isEqualTo(String.valueOf(1 << 20));
    }

    @Test
    void aConnectionInSteadyUseIsKept() throws IOException {
        for (int i = 0; i < 50; i++) {
            clickHouse.text(Request.of("SELECT 1"));
        }

        // An answer can arrive a moment before its connection is back in the pool.
        assertThat(lastUsed).hasSizeLessThan(10);
    }
}
