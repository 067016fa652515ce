package io.hapax.load.peers;

import io.hapax.rows.Keys;
import java.nio.ByteBuffer;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.BitSet;
import java.util.HashSet;

/** One INSERT … ON CONFLICT DO NOTHING for a batch, into a table with a unique index. */
final class PostgresIndex implements KeyStore {
    private static final String INSERT = "INSERT INTO seen SELECT unnest(?::bytea[])";

    private final Connection connection;

    PostgresIndex(int port, String password) throws SQLException {
        connection = connect(port, password);
    }

    static Connection connect(int port, String password) throws SQLException {
        String url = "jdbc:postgresql://127.0.0.1:" + port + "/postgres?prepareThreshold=-1";
        return DriverManager.getConnection(url, "postgres", password);
    }

    @Override
    public String version() throws SQLException {
        return connection.getMetaData().getDatabaseProductVersion().replaceFirst(" .*", "");
    }

    @Override
    public BitSet claim(Keys keys) throws SQLException {
        byte[][] wanted = KeyStore.arrays(keys);
        var inserted = new HashSet<ByteBuffer>();
        try (PreparedStatement insert = connection.prepareStatement(INSERT + " ON CONFLICT DO NOTHING RETURNING key")) {
            insert.setObject(1, wanted);
            try (ResultSet rows = insert.executeQuery()) {
                while (rows.next()) {
                    inserted.add(ByteBuffer.wrap(rows.getBytes(1)));
                }
            }
        }
        var fresh = new BitSet(wanted.length);
        for (int i = 0; !inserted.isEmpty(); i++) {
            fresh.set(i, inserted.remove(ByteBuffer.wrap(wanted[i])));
        }
        return fresh;
    }

    @Override
    public void add(Keys keys) throws SQLException {
        try (PreparedStatement insert = connection.prepareStatement(INSERT)) {
            insert.setObject(1, KeyStore.arrays(keys));
            insert.executeUpdate();
        }
    }

    /** The index is built last, with pages as full as random inserts leave them. */
    @Override
    public void load(long count) throws Exception {
        try (Statement statement = connection.createStatement()) {
            statement.execute("CREATE TABLE seen (key bytea NOT NULL) WITH (autovacuum_enabled = off)");
            KeyStore.super.load(count);
            statement.execute("CREATE UNIQUE INDEX ON seen (key) WITH (fillfactor = 70)");
        }
    }
}
