package io.hapax.load.peers;

import io.hapax.load.rig.Child;
import io.hapax.load.rig.Cpu;
import io.hapax.load.rig.Endpoint;
import java.io.IOException;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;

/** A PostgreSQL server of its own, with a table that takes one INSERT … ON CONFLICT DO UPDATE for a batch. */
public final class PostgresTable implements AutoCloseable {
    private static final String UPSERT = """
            INSERT INTO orders SELECT * FROM unnest(?::text[], ?::bigint[], ?::bigint[], ?::bigint[], ?::text[])
            ON CONFLICT (id) DO UPDATE
            SET shop = excluded.shop, amount = excluded.amount, version = excluded.version, note = excluded.note""";

    public record Order(String id, long shop, long amount, long version, String note) {}

    private final Child server;
    private final Connection connection;

    public PostgresTable(Path directory, String password) throws IOException, InterruptedException, SQLException {
        int port = Endpoint.freePort();
        server = PostgresServer.start(directory, port, password);
        try {
            connection = PostgresIndex.connect(port, password);
            try (Statement statement = connection.createStatement()) {
                statement.execute(
                        "CREATE TABLE orders (id text PRIMARY KEY, shop bigint, amount bigint, version bigint, note text)");
            }
        } catch (SQLException failure) {
            server.kill();
            throw failure;
        }
    }

    public void upsert(List<Order> batch) throws SQLException {
        try (PreparedStatement upsert = connection.prepareStatement(UPSERT)) {
            upsert.setObject(1, batch.stream().map(Order::id).toArray(String[]::new));
            upsert.setObject(2, batch.stream().mapToLong(Order::shop).toArray());
            upsert.setObject(3, batch.stream().mapToLong(Order::amount).toArray());
            upsert.setObject(4, batch.stream().mapToLong(Order::version).toArray());
            upsert.setObject(5, batch.stream().map(Order::note).toArray(String[]::new));
            upsert.executeUpdate();
        }
    }

    /** The server's alone, so what its client spends is not counted against it. */
    public Cpu cpu() {
        return new Cpu(List.of(server.pid()));
    }

    @Override
    public void close() throws SQLException {
        try (server) {
            connection.close();
        }
    }
}
