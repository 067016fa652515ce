package io.hapax.admin;

import io.hapax.api.RefusedException;
import io.hapax.api.StoppedException;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Credentials;
import io.hapax.kafka.SourceException;
import io.hapax.kafka.Sources;
import io.hapax.sql.TableName;
import io.hapax.tables.Tables;
import io.hapax.udf.KeyCasts;
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry;
import io.vertx.core.Handler;
import io.vertx.core.Vertx;
import io.vertx.core.buffer.Buffer;
import io.vertx.core.http.HttpHeaders;
import io.vertx.core.http.HttpMethod;
import io.vertx.core.http.HttpServerRequest;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Executor;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Reads an admin request, runs its {@link Endpoint} on a worker, and answers any failure as {@code {"error": ...}}. */
public final class AdminApi implements Handler<HttpServerRequest> {
    private static final Logger LOG = LoggerFactory.getLogger(AdminApi.class);
    private static final int MAX_BODY_BYTES = 4 << 20;

    /** Scripts and styles only from the page's own files, no markup made from text, and no frame around it. */
    private static final String CONTENT_SECURITY_POLICY = "default-src 'none'; script-src 'self'; style-src 'self';"
            + " img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
            + " require-trusted-types-for 'script'";

    /** Finds the account of a request, under the same rules as for its SQL. */
    public interface Logins {
        Credentials of(HttpServerRequest request) throws IOException;
    }

    private final ClickHouse clickHouse;
    private final Logins logins;
    private final Executor workers;
    private final History history;
    private final List<Endpoint> endpoints = new ArrayList<>();

    public AdminApi(
            ClickHouse clickHouse,
            Tables guards,
            Sources sources,
            PrometheusMeterRegistry meters,
            Logins logins,
            Executor workers) {
        this.clickHouse = clickHouse;
        this.logins = logins;
        this.workers = workers;
        this.history = new History(guards);
        endpoints.addAll(PageCalls.endpoints());
        endpoints.addAll(history.endpoints());
        endpoints.addAll(new KeyCalls(guards).endpoints());
        endpoints.addAll(new HealthCalls(guards, meters).endpoints());
        endpoints.addAll(new TableCalls(guards).endpoints());
        endpoints.addAll(new UpkeepCalls(guards).endpoints());
        var forwarding = new Forwarding(guards, sources);
        endpoints.addAll(forwarding.ofSources(new SourceCalls(sources).endpoints()));
        var readers = new Readers(guards);
        endpoints.addAll(forwarding.ofPrimaryKeyTables(new LookupCalls(readers).endpoints()));
        endpoints.addAll(forwarding.ofPrimaryKeyTables(new ChangelogCalls(readers).endpoints()));
        endpoints.addAll(forwarding.ofPrimaryKeyTables(
                new FunctionCalls(guards, readers, new KeyCasts(clickHouse)).endpoints()));
    }

    /** The path of a table's calls. */
    public static String pathOf(TableName table) {
        return "/admin/tables/" + encode(table.database()).replace(".", "%2E") + "." + encode(table.table());
    }

    private static String encode(String name) {
        return URLEncoder.encode(name, StandardCharsets.UTF_8).replace("+", "%20");
    }

    /** Samples the traffic for the status page's charts, until Vert.x is closed. */
    public AdminApi keepingHistory(Vertx vertx) {
        vertx.setPeriodic(History.INTERVAL.toMillis(), timer -> history.sample());
        return this;
    }

    @Override
    public void handle(HttpServerRequest request) {
        Buffer body = Buffer.buffer();
        request.handler(chunk -> {
            if (body.length() + chunk.length() <= MAX_BODY_BYTES) {
                body.appendBuffer(chunk);
            } else if (!request.response().ended()) {
                request.response().putHeader(HttpHeaders.CONNECTION, HttpHeaders.CLOSE);
                send(request, error(413, "The body of an admin call may have at most 4 MiB"));
            }
        });
        request.endHandler(end -> {
            if (!request.response().ended()) {
                workers.execute(() -> send(request, answer(request, body)));
            }
        });
        request.resume();
    }

    private Answer answer(HttpServerRequest request, Buffer body) {
        try {
            return dispatch(request, body);
        } catch (IOException failure) {
            return error(statusOf(failure), String.valueOf(failure.getMessage()));
        } catch (RuntimeException bug) {
            LOG.error("Unexpected failure of {} {}", request.method(), request.path(), bug);
            return error(500, "The call failed unexpectedly; the gateway's log has the details");
        }
    }

    private Answer dispatch(HttpServerRequest request, Buffer body) throws IOException {
        var allowed = new ArrayList<HttpMethod>();
        for (Endpoint endpoint : endpoints) {
            Optional<Map<String, String>> segments = endpoint.match(request.path());
            if (segments.isPresent() && endpoint.method().equals(request.method())) {
                refuseOtherSites(request);
                AdminCall.Login login = () -> new AdminCaller(clickHouse, logins.of(request));
                return endpoint.action().run(new AdminCall(segments.get(), request, body, login));
            }
            segments.ifPresent(any -> allowed.add(endpoint.method()));
        }
        throw allowed.isEmpty()
                ? new AdminException(
                        404,
                        "There is no such admin call. There are: "
                                + endpoints.stream()
                                        .map(endpoint -> endpoint.method() + " " + endpoint.path())
                                        .collect(Collectors.joining(", ")))
                : new AdminException(405, "This path takes " + allowed);
    }

    /** A browser adds remembered credentials to whatever another site's page makes it send. */
    private static void refuseOtherSites(HttpServerRequest request) throws AdminException {
        String site = request.getHeader("Sec-Fetch-Site");
        String origin = request.getHeader(HttpHeaders.ORIGIN);
        boolean foreign = site != null
                ? !site.equals("same-origin") && !site.equals("none")
                : origin != null && !origin.endsWith("://" + request.getHeader(HttpHeaders.HOST));
        if (foreign && !request.method().equals(HttpMethod.GET)) {
            throw new AdminException(403, "Another site's page may not make this call");
        }
    }

    private static int statusOf(IOException failure) {
        if (failure instanceof AdminException refusal) {
            return refusal.status;
        }
        if (failure instanceof SourceException refusal) {
            return refusal.status();
        }
        if (failure instanceof ClickHouseException error) {
            return error.status();
        }
        if (failure instanceof RefusedException refusal) {
            return refusal.status();
        }
        return failure instanceof StoppedException ? 409 : 503;
    }

    private static Answer error(int status, String reason) {
        return Answer.text(
                status, "application/json", JsonObject.of("error", reason).encode() + "\n");
    }

    private static void send(HttpServerRequest request, Answer answer) {
        request.response()
                .setStatusCode(answer.status())
                .putHeader(HttpHeaders.CONTENT_TYPE, answer.contentType())
                .putHeader(HttpHeaders.CACHE_CONTROL, "no-store")
                .putHeader("X-Content-Type-Options", "nosniff")
                .putHeader("Content-Security-Policy", CONTENT_SECURITY_POLICY)
                .putHeader("Cross-Origin-Opener-Policy", "same-origin")
                .putHeader("Cross-Origin-Resource-Policy", "same-origin")
                .end(answer.body());
    }
}
