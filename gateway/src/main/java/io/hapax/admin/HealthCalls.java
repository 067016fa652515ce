package io.hapax.admin;

import io.hapax.api.GuardStatus.State;
import io.hapax.api.UnavailableException;
import io.hapax.tables.Tables;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry;
import io.vertx.core.buffer.Buffer;
import java.io.IOException;
import java.util.Map;
import java.util.Set;

/** The calls for load balancers and Prometheus, which need no login. */
final class HealthCalls {
    private static final Set<State> WARMING_UP = Set.of(State.STARTING, State.READING);

    private final Tables tables;
    private final PrometheusMeterRegistry meters;

    /** Never reset: rescanning one table later must not take the gateway out of the load balancer. */
    private volatile boolean warm;

    HealthCalls(Tables tables, PrometheusMeterRegistry meters) {
        this.tables = tables;
        this.meters = meters;
        Gauge.builder("hapax.clickhouse.up", tables, it -> it.problem().isEmpty() ? 1 : 0)
                .description("1 while ClickHouse answers")
                .register(meters);
    }

    void addTo(Routes routes) {
        routes.get("/admin/health", call -> health());
        routes.get(
                "/metrics",
                call -> new Response(200, "text/plain; version=0.0.4; charset=utf-8", Buffer.buffer(meters.scrape())));
    }

    private Response health() throws IOException {
        if (tables.peers().leases().isLeaving()) {
            throw new UnavailableException("The gateway is stopping");
        }
        if (tables.problem().isPresent()) {
            throw new UnavailableException("ClickHouse cannot be reached");
        }
        if (!warm
                && tables.all().stream()
                        .anyMatch(guard -> WARMING_UP.contains(guard.status().state()))) {
            throw new UnavailableException("The guards are still starting");
        }
        // Otherwise the next gateway of a rolling restart would hand over tables whose keys are not loaded here.
        if (!warm && tables.peers().leases().isLoadingStandby()) {
            throw new UnavailableException("The gateway is still loading the keys of the tables that it stands by for");
        }
        warm = true;
        return Response.ok(Map.of("status", "ok"));
    }
}
