package io.hapax.admin;

import io.hapax.api.GuardStatus.State;
import io.hapax.api.UnavailableException;
import io.hapax.tables.Tables;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry;
import io.vertx.core.http.HttpMethod;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The calls for load balancers and Prometheus, which need no login. */
final class HealthCalls {
    private static final Set<State> WARMING_UP = Set.of(State.STARTING, State.READING);

    private final Tables guards;
    private final PrometheusMeterRegistry meters;

    /** Once true it stays so: one table that is read again later is no reason to take the gateway out of service. */
    private volatile boolean warm;

    HealthCalls(Tables guards, PrometheusMeterRegistry meters) {
        this.guards = guards;
        this.meters = meters;
        Gauge.builder("hapax.clickhouse.up", guards, it -> it.problem().isEmpty() ? 1 : 0)
                .description("1 while ClickHouse answers")
                .register(meters);
    }

    List<Endpoint> endpoints() {
        return List.of(
                new Endpoint(HttpMethod.GET, "/admin/health", call -> health()),
                new Endpoint(
                        HttpMethod.GET,
                        "/metrics",
                        call -> Answer.text(200, "text/plain; version=0.0.4; charset=utf-8", meters.scrape())));
    }

    private Answer health() throws IOException {
        if (guards.problem().isPresent()) {
            throw new UnavailableException("ClickHouse cannot be reached");
        }
        if (!warm
                && guards.all().stream()
                        .anyMatch(guard -> WARMING_UP.contains(guard.status().state()))) {
            throw new UnavailableException("The guards are still starting");
        }
        warm = true;
        return Answer.json(200, Map.of("status", "ok"));
    }
}
