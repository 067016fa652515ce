package io.hapax.clickhouse;

import java.io.IOException;
import java.time.Duration;
import java.util.Map;
import java.util.UUID;

/** A ClickHouse session that exists to hold temporary tables. Closing it drops them. For one thread. */
public final class TemporarySession implements AutoCloseable {
    /** For a table that copies the columns of a real one, which has passed these checks or been exempted. */
    public static final Map<String, String> ANY_COLUMN = Map.of(
            "allow_suspicious_low_cardinality_types", "1",
            "allow_suspicious_fixed_string_types", "1",
            "allow_suspicious_variant_types", "1",
            "allow_suspicious_codecs", "1",
            "enable_time_time64_type", "1");

    private final ClickHouse clickHouse;
    private final String id = "hapax-staging-" + UUID.randomUUID();

    public TemporarySession(ClickHouse clickHouse) {
        this.clickHouse = clickHouse;
    }

    /** The request, to be run in this session. */
    public Request bind(Request request) {
        return request.with("session_id", id).with("session_timeout", "60").timeout(Duration.ofMinutes(10));
    }

    /** Creates a table, given all that follows {@code CREATE TEMPORARY TABLE}. */
    public String createTable(String definition) throws IOException {
        return clickHouse.text(
                bind(Request.of("CREATE TEMPORARY TABLE " + definition)).with(ANY_COLUMN));
    }

    @Override
    public void close() {
        try {
            clickHouse.text(
                    bind(Request.of("SELECT 1")).with("close_session", "1").timeout(Duration.ofSeconds(5)));
        } catch (IOException unreachable) {
            // The session and its tables expire within a minute.
        }
    }
}
