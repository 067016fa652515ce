package io.hapax.store.table;

import static java.util.stream.Collectors.joining;

import io.hapax.clickhouse.Request;
import io.hapax.rows.InsertFormat;
import io.hapax.sql.Sql;
import io.hapax.store.server.ServerConnection;
import io.hapax.types.Column;
import java.io.IOException;
import java.nio.channels.Channels;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.Predicate;

/** A temporary table in a session of its own, into which ClickHouse parses rows as it would for the real table. */
public final class StagingTable implements AutoCloseable {
    public static final String NAME = "_hapax_rows";

    /** The real table already has these types. */
    public static final Map<String, String> ANY_TYPE = Map.of(
            "allow_suspicious_low_cardinality_types", "1",
            "allow_suspicious_fixed_string_types", "1",
            "allow_suspicious_variant_types", "1");

    private final ServerConnection server;
    private final Map<String, String> session =
            Map.of("session_id", "hapax-rows-" + UUID.randomUUID(), "session_timeout", "60");

    /** @param computed the columns that keep their default or materialized expression */
    public StagingTable(ServerConnection server, List<Column> columns, Predicate<Column> computed) throws IOException {
        this.server = server;
        String declarations = columns.stream()
                .map(column -> Sql.identifier(column.name()) + " " + column.type()
                        + (column.expression().isEmpty() || !computed.test(column)
                                ? ""
                                : " " + column.kind() + " " + column.expression()))
                .collect(joining(", "));
        run(Request.of("CREATE TEMPORARY TABLE %s (%s) ENGINE = Memory".formatted(NAME, declarations))
                .with(ANY_TYPE));
    }

    /** The rows become one block, so they keep their order. */
    public void insert(InsertFormat format, Request.Body rows) throws IOException {
        server.execute(inSession(server.insert(NAME, format, format.name())).bulkBody(out -> {
            Channels.newChannel(out).write(format.header().duplicate());
            rows.writeTo(out);
        }));
    }

    public Request inSession(Request request) {
        return request.with(session).timeout(Duration.ofMinutes(10));
    }

    public String run(Request request) throws IOException {
        return server.http().text(inSession(request));
    }

    @Override
    public void close() {
        try {
            server.http().text(Request.of("SELECT 1").with(session).with("close_session", "1"));
        } catch (IOException unreachable) {
            // The session and its temporary tables expire within a minute.
        }
    }
}
