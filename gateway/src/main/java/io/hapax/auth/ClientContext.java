package io.hapax.auth;

import io.hapax.sql.Destination;
import java.util.List;
import java.util.Map;

/**
 * What decides the meaning of a client's statement, as ClickHouse reports it.
 *
 * @param settings all that the profile, session or request has changed from ClickHouse's defaults
 */
public record ClientContext(String database, String roles, Map<String, String> settings, List<String> temporaryTables) {
    public boolean hasOtherDialect() {
        return !settings.getOrDefault("dialect", "clickhouse").equals("clickhouse");
    }

    public boolean isTemporary(Destination destination) {
        return destination instanceof Destination.Table named
                && named.database() == null
                && temporaryTables.contains(named.table());
    }

    /** From 26.8, two settings override the format that an insert names. */
    public String inputFormat(String named) {
        String format = settings.getOrDefault("input_format", "");
        format = format.isEmpty() ? settings.getOrDefault("format", "") : format;
        return format.isEmpty() ? named : format;
    }
}
