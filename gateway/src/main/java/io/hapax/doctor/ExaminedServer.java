package io.hapax.doctor;

import io.hapax.auth.Caller;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.Request;
import io.hapax.sql.TableName;
import io.vertx.core.json.JsonArray;
import java.io.IOException;
import java.time.Duration;
import java.util.List;

/** Queries the server without any settings, so that the checks work under every profile. */
record ExaminedServer(ClickHouse http) {
    private static final Duration TIMEOUT = Duration.ofSeconds(10);

    static Request request(String sql) {
        return Request.of(sql).timeout(TIMEOUT);
    }

    String value(String sql) throws IOException {
        return http.text(request(sql + " FORMAT TSVRaw"));
    }

    /** For a query that gives databases and tables. */
    List<TableName> tables(String sql) throws IOException {
        return http.text(request(sql + " FORMAT JSONCompactEachRow"))
                .lines()
                .map(JsonArray::new)
                .map(row -> new TableName(row.getString(0), row.getString(1)))
                .toList();
    }

    /** @param privilege as in {@code SELECT ON system.parts} */
    boolean isGranted(String privilege) throws IOException {
        return Caller.of(http, http.account()).holds(privilege);
    }

    String user() {
        return http.account().user();
    }
}
