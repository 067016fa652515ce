package io.hapax.store;

import com.clickhouse.jdbc.DataSourceImpl;
import io.hapax.clickhouse.ClickHouse;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.jspecify.annotations.Nullable;

/** Schema and metadata, over JDBC and under the service account. Thread-safe. */
public final class Catalog implements AutoCloseable {
    public interface RowMapper<T> {
        T map(ResultSet row) throws SQLException, IOException;
    }

    private final ClickHouse server;
    private final Properties properties;
    private final Map<URI, Connection> connections;

    /** Asks whichever server the client points to at the time. It connects only when first used. */
    public Catalog(ClickHouse server, @Nullable Path trustedCertificates) {
        this(server, new Properties(), new HashMap<>());
        properties.setProperty("user", server.account().user());
        properties.setProperty("password", server.account().password());
        properties.setProperty("compress", "false");
        properties.setProperty("connection_timeout", "5000");
        properties.setProperty("socket_timeout", "60000");
        properties.setProperty("max_open_connections", "256");
        if (trustedCertificates != null) {
            properties.setProperty("sslrootcert", trustedCertificates.toString());
        }
    }

    private Catalog(ClickHouse server, Properties properties, Map<URI, Connection> connections) {
        this.server = server;
        this.properties = properties;
        this.connections = connections;
    }

    /** For another client under the same account. It shares this one's connections, and is not to be closed. */
    Catalog of(ClickHouse other) {
        return new Catalog(other, properties, connections);
    }

    private Connection connection() throws SQLException {
        URI url = server.url();
        synchronized (connections) {
            Connection connection = connections.get(url);
            if (connection == null) {
                String jdbc = "jdbc:clickhouse:" + url.toString().replaceFirst("/$", "") + "/system";
                connection = new DataSourceImpl(jdbc, properties).getConnection();
                connections.put(url, connection);
            }
            return connection;
        }
    }

    /** The first column of each row. */
    List<String> strings(String sql) throws IOException {
        return query(sql, row -> row.getString(1));
    }

    public <T> List<T> query(String sql, RowMapper<T> mapper) throws IOException {
        try (Statement statement = newStatement();
                ResultSet rows = statement.executeQuery(sql)) {
            var mapped = new ArrayList<T>();
            while (rows.next()) {
                mapped.add(mapper.map(rows));
            }
            return mapped;
        } catch (SQLException failure) {
            throw wrap(failure);
        }
    }

    /** The number that the query gives. */
    public long number(String sql) throws IOException {
        return query(sql, row -> row.getLong(1)).get(0);
    }

    public void execute(String sql) throws IOException {
        try (Statement statement = newStatement()) {
            statement.execute(sql);
        } catch (SQLException failure) {
            throw wrap(failure);
        }
    }

    private Statement newStatement() throws SQLException {
        Statement statement = connection().createStatement();
        statement.setEscapeProcessing(false);
        return statement;
    }

    private static IOException wrap(SQLException failure) {
        // Of a connection that failed, the driver's own message gives only the number of attempts.
        Throwable root = failure;
        while (root.getCause() != null) {
            root = root.getCause();
        }
        return new IOException(root.getMessage() == null ? failure.getMessage() : root.getMessage(), failure);
    }

    @Override
    public void close() throws IOException {
        try {
            synchronized (connections) {
                for (Connection connection : connections.values()) {
                    connection.close();
                }
            }
        } catch (SQLException failure) {
            throw wrap(failure);
        }
    }
}
