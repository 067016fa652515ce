package io.hapax.store.table;

import static java.util.stream.Collectors.joining;

import io.hapax.clickhouse.Request;
import io.hapax.clickhouse.TemporarySession;
import io.hapax.rows.InsertFormat;
import io.hapax.sql.Sql;
import io.hapax.store.server.ServerConnection;
import io.hapax.types.Column;
import java.io.IOException;
import java.nio.channels.Channels;
import java.util.List;
import java.util.function.Predicate;

/** A temporary table in a session of its own, into which ClickHouse parses rows as it would for the real table. */
public final class StagingTable implements AutoCloseable {
    public static final String NAME = "_hapax_rows";

    private final ServerConnection server;
    private final TemporarySession session;
    private final boolean mayHoldTimes;

    /** @param computed the columns that keep their default or materialized expression */
    public StagingTable(ServerConnection server, List<Column> columns, Predicate<Column> computed) throws IOException {
        this.server = server;
        this.session = new TemporarySession(server.http());
        this.mayHoldTimes = Column.mayHoldTimes(columns);
        String declarations = columns.stream()
                .map(column -> Sql.identifier(column.name()) + " " + column.type()
                        + (column.expression().isEmpty() || !computed.test(column)
                                ? ""
                                : " " + column.kind() + " " + column.expression()))
                .collect(joining(", "));
        session.createTable("%s (%s) ENGINE = Memory".formatted(NAME, declarations));
    }

    /** The rows become one block, so they keep their order. */
    public void insert(InsertFormat format, Request.Body rows) throws IOException {
        Request insert = inSession(server.insert(NAME, format, format.name()));
        server.execute((mayHoldTimes ? insert.keepingTimesWhole() : insert).body(out -> {
            Channels.newChannel(out).write(format.header().duplicate());
            rows.writeTo(out);
        }));
    }

    public Request inSession(Request request) {
        return session.bind(request);
    }

    public String run(Request request) throws IOException {
        return server.http().text(inSession(request));
    }

    @Override
    public void close() {
        session.close();
    }
}
