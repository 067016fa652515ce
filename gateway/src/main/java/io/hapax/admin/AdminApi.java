package io.hapax.admin;

import io.hapax.api.RefusedException;
import io.hapax.api.StoppedException;
import io.hapax.auth.Logins;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.kafka.SourceException;
import io.hapax.kafka.Sources;
import io.hapax.sql.TableName;
import io.hapax.tables.Tables;
import io.hapax.udf.KeyCasts;
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry;
import io.vertx.core.Handler;
import io.vertx.core.Vertx;
import io.vertx.core.http.HttpHeaders;
import io.vertx.core.http.HttpMethod;
import io.vertx.core.http.HttpServerRequest;
import io.vertx.ext.web.Router;
import io.vertx.ext.web.RoutingContext;
import io.vertx.ext.web.handler.BodyHandler;
import java.io.IOException;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.Executor;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Routes admin requests, runs each on a worker thread, and turns any failure into {@code {"error": ...}}. */
public final class AdminApi implements Handler<HttpServerRequest> {
    private static final Logger LOG = LoggerFactory.getLogger(AdminApi.class);
    private static final int MAX_BODY_BYTES = 4 << 20;

    private final Router router;

    public AdminApi(
            Vertx vertx,
            ClickHouse clickHouse,
            Tables tables,
            Sources sources,
            PrometheusMeterRegistry meters,
            Logins logins,
            Executor workers) {
        router = Router.router(vertx)
                .errorHandler(400, context -> refuse(context, 400, "The URL or the Host header is malformed"))
                .errorHandler(
                        404, context -> refuse(context, 404, "There is no such admin call. There are: " + calls()))
                .errorHandler(
                        405,
                        context -> refuse(
                                context,
                                405,
                                "This path does not take " + context.request().method()))
                .errorHandler(413, context -> {
                    context.response().putHeader(HttpHeaders.CONNECTION, HttpHeaders.CLOSE);
                    refuse(context, 413, "The body of an admin call may have at most 4 MiB");
                });
        router.route().handler(BodyHandler.create(false).setBodyLimit(MAX_BODY_BYTES));
        var routes = new Routes(
                router,
                action -> context -> workers.execute(
                        () -> send(context, run(action, new AdminCall(context, clickHouse, logins, tables)))));

        PageCalls.addTo(routes);
        KeyCalls.addTo(routes);
        new HealthCalls(tables, meters).addTo(routes);
        new TableCalls(tables).addTo(routes);
        new CatalogCalls(tables).addTo(routes);
        new HistoryCalls(tables).addTo(routes);
        new MaintenanceCalls(tables).addTo(routes);

        var forwarding = new Forwarding(tables, sources);
        new SourceCalls(sources).addTo(routes.around(forwarding::toOwnerOfSource));
        Routes atOwner = routes.around(forwarding::toOwnerOfPrimaryKeyTable);
        new CleanupCalls(tables, sources).addTo(routes.around(forwarding::toOwnerOfTable));
        var readers = new Readers(tables);
        new RowCalls(readers).addTo(routes);
        new LookupCalls(readers).addTo(atOwner);
        new ChangelogCalls(readers).addTo(atOwner);
        new FunctionCalls(tables, readers, new KeyCasts(clickHouse)).addTo(atOwner);
    }

    /** The path of a table's calls. */
    public static String pathOf(TableName table) {
        return "/admin/tables/" + encode(table.database()).replace(".", "%2E") + "." + encode(table.table());
    }

    private static String encode(String name) {
        return URLEncoder.encode(name, StandardCharsets.UTF_8).replace("+", "%20");
    }

    @Override
    public void handle(HttpServerRequest request) {
        // curl -d labels JSON as a form, which the body handler would try to decode. The server has answered Expect.
        request.headers().remove(HttpHeaders.CONTENT_TYPE).remove(HttpHeaders.EXPECT);
        router.handle(request);
    }

    private String calls() {
        return router.getRoutes().stream()
                .filter(route -> route.getPath() != null)
                .map(route -> route.methods().iterator().next() + " "
                        + route.getPath().replaceAll(":(\\w+)", "{$1}"))
                .collect(Collectors.joining(", "));
    }

    private static Response run(Routes.Action action, AdminCall call) {
        try {
            refuseCrossSite(call.request());
            return action.run(call);
        } catch (IOException failure) {
            return Response.error(statusOf(failure), String.valueOf(failure.getMessage()));
        } catch (RuntimeException bug) {
            LOG.error(
                    "Unexpected failure of {} {}",
                    call.request().method(),
                    call.request().path(),
                    bug);
            return Response.error(500, "The call failed unexpectedly; the gateway's log has the details");
        }
    }

    /** Guards against cross-site request forgery: a browser adds saved credentials to requests that other sites make. */
    private static void refuseCrossSite(HttpServerRequest request) throws AdminException {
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

    private static void refuse(RoutingContext context, int status, String reason) {
        send(context, Response.error(status, reason));
    }

    private static void send(RoutingContext context, Response response) {
        context.response()
                .setStatusCode(response.status())
                .putHeader(HttpHeaders.CONTENT_TYPE, response.contentType())
                .putHeader(HttpHeaders.CACHE_CONTROL, "no-store")
                .putHeader("X-Content-Type-Options", "nosniff")
                .putHeader("Content-Security-Policy", PageCalls.CONTENT_SECURITY_POLICY)
                .putHeader("Cross-Origin-Opener-Policy", "same-origin")
                .putHeader("Cross-Origin-Resource-Policy", "same-origin")
                .end(response.body());
    }
}
