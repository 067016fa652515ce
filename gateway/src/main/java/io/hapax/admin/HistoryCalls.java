package io.hapax.admin;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import io.hapax.api.DedupTable;
import io.hapax.api.UnavailableException;
import io.hapax.sql.TableName;
import io.hapax.store.state.HistoryTable;
import io.hapax.store.state.HistoryTable.Counts;
import io.hapax.tables.Tables;
import io.hapax.tables.TrafficRecorder;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** The row counts behind the console's charts, summed over all gateways. */
record HistoryCalls(Tables tables) {
    private static final Map<String, Range> RANGES = Map.of(
            "15m", new Range(Duration.ofMinutes(15), TrafficRecorder.INTERVAL),
            "1h", new Range(Duration.ofHours(1), Duration.ofSeconds(30)),
            "24h", new Range(Duration.ofDays(1), Duration.ofMinutes(10)),
            "7d", new Range(Duration.ofDays(7), Duration.ofHours(1)));

    /** An interval is shown only this long after its end, by when the gateways have normally written it. */
    private static final Duration WRITE_DELAY = Duration.ofMillis(1500);

    private record Range(Duration length, Duration step) {}

    /**
     * Counts from the start of the range.
     *
     * @param time milliseconds since 1970
     */
    record Sample(long time, @JsonUnwrapped Counts counts) {}

    record Total(String path, @JsonUnwrapped Counts counts) {}

    void addTo(Routes routes) {
        routes.get("/admin/history", this::ofAll);
        routes.get("/admin/tables/:table/history", this::ofOne);
    }

    private Response ofAll(AdminCall call) throws IOException {
        HistoryTable.Query query =
                query(call, call.visibleGuards().stream().map(DedupTable::table).toList());
        List<Total> totals = history().byTable(query).entrySet().stream()
                .map(entry -> new Total(AdminApi.pathOf(entry.getKey()), entry.getValue()))
                .toList();
        return Response.ok(Map.of("samples", samples(query), "tables", totals));
    }

    private Response ofOne(AdminCall call) throws IOException {
        call.caller().require("SHOW TABLES", call.table());
        return Response.ok(
                Map.of("samples", samples(query(call, List.of(call.guard().table())))));
    }

    private static HistoryTable.Query query(AdminCall call, List<TableName> names) throws AdminException {
        Range range = RANGES.get(Objects.requireNonNullElse(call.queryParam("range"), "15m"));
        if (range == null) {
            throw new AdminException(400, "Parameter 'range' must be 15m, 1h, 24h or 7d");
        }
        Instant end = TrafficRecorder.startOfInterval(Instant.now().minus(WRITE_DELAY));
        return new HistoryTable.Query(names, end.minus(range.length), end, range.step);
    }

    private List<Sample> samples(HistoryTable.Query query) throws IOException {
        Map<Instant, Counts> steps = history().byStep(query);
        var samples = new ArrayList<Sample>();
        Counts sum = Counts.NONE;
        for (Instant time = query.from(); !time.isAfter(query.to()); time = time.plus(query.step())) {
            samples.add(new Sample(time.toEpochMilli(), sum));
            sum = sum.plus(steps.getOrDefault(time, Counts.NONE));
        }
        return samples;
    }

    private HistoryTable history() throws UnavailableException {
        return new HistoryTable(tables.connected());
    }
}
