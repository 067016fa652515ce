package io.hapax.store.server;

import com.clickhouse.client.api.ServerException;
import com.clickhouse.jdbc.DataSourceImpl;
import com.clickhouse.jdbc.StatementImpl;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Request;
import io.hapax.sql.Sql;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * Schema and metadata, over JDBC and under the service account. Each statement carries the {@link PinnedSettings} for reads and
 * DDL. Thread-safe.
 */
public final class Catalog implements AutoCloseable {
    /** The service account's errors are no client's fault, so a client that is shown one should try again. */
    private static final int ERROR_STATUS = 503;

    public interface RowMapper<T> {
        T map(ResultSet row) throws SQLException, IOException;
    }

    private final ClickHouse server;
    private final Properties properties;
    private final Map<URI, Connection> connections;

    /** The pinned settings that each server takes. */
    private final Map<URI, Map<String, String>> pins;

    /** Asks whichever server the client points to at the time. It connects only when first used. */
    public Catalog(ClickHouse server, @Nullable Path trustedCertificates) {
        this(server, new Properties(), new HashMap<>(), new ConcurrentHashMap<>());
        properties.setProperty("user", server.account().user());
        properties.setProperty("password", server.account().password());
        properties.setProperty("compress", "false");
        properties.setProperty("connection_timeout", "5000");
        properties.setProperty("socket_timeout", "60000");
        properties.setProperty("max_open_connections", "256");
        // The driver learns only by using a pooled connection that the server has closed it. No other failure is
        // retried.
        properties.setProperty("client_retry_on_failures", "NoHttpResponse");
        if (trustedCertificates != null) {
            properties.setProperty("sslrootcert", trustedCertificates.toString());
        }
    }

    private Catalog(
            ClickHouse server,
            Properties properties,
            Map<URI, Connection> connections,
            Map<URI, Map<String, String>> pins) {
        this.server = server;
        this.properties = properties;
        this.connections = connections;
        this.pins = pins;
    }

    /** For another client under the same account. It shares this one's connections, and is not to be closed. */
    Catalog of(ClickHouse other) {
        return new Catalog(other, properties, connections, pins);
    }

    private Connection connection(URI url) throws SQLException {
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
    public List<String> strings(String sql) throws IOException {
        return query(sql, row -> row.getString(1));
    }

    public <T> List<T> query(String sql, RowMapper<T> mapper) throws IOException {
        URI url = server.url();
        return query(url, sql, pinsOf(url), mapper);
    }

    private <T> List<T> query(URI url, String sql, Map<String, String> settings, RowMapper<T> mapper)
            throws IOException {
        try (var statement = (StatementImpl) connection(url).createStatement()) {
            statement.setEscapeProcessing(false);
            settings.forEach(statement.getLocalSettings()::serverSetting);
            var mapped = new ArrayList<T>();
            for (ResultSet rows = statement.executeQuery(sql); rows.next(); ) {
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

    /** Unlike a query, the statement is never sent again, so it does not go through the driver. */
    public void execute(String sql) throws IOException {
        URI url = server.url();
        try {
            server.at(url).text(Request.of(sql).with(pinsOf(url)));
        } catch (ClickHouseException error) {
            throw refused(error.code(), error.getMessage());
        }
    }

    /** Leaves out the settings that the server does not know, and those under a constraint, which the doctor reports. */
    private Map<String, String> pinsOf(URI url) throws IOException {
        Map<String, String> settings = pins.get(url);
        if (settings == null) {
            settings = new HashMap<>(PinnedSettings.READ);
            settings.putAll(PinnedSettings.OWN_PARTS);
            settings.putAll(PinnedSettings.DDL);
            String sql = """
                    SELECT name FROM system.settings WHERE name IN %s AND NOT readonly AND min IS NULL AND max IS NULL
                    SETTINGS limit = 0, offset = 0, use_query_cache = 0""".formatted(Sql.literals(settings.keySet()));
            settings.keySet().retainAll(query(url, sql, Map.of(), row -> row.getString(1)));
            pins.put(url, settings);
        }
        return settings;
    }

    private IOException wrap(SQLException failure) {
        // For a failed connection, the driver's own message gives only the number of attempts.
        Throwable root = failure;
        while (root.getCause() != null) {
            root = root.getCause();
        }
        if (root instanceof ServerException error && error.getCode() != ServerException.CODE_UNKNOWN) {
            return refused(error.getCode(), String.valueOf(error.getMessage()));
        }
        return new IOException(root.getMessage() == null ? failure.getMessage() : root.getMessage(), failure);
    }

    private ClickHouseException refused(int code, String message) {
        // The server may have been replaced by an older one, or the account's profile changed.
        pins.remove(server.url());
        return new ClickHouseException(code, ERROR_STATUS, message);
    }

    /** Cuts the queries that are running on this server. */
    void disconnect() {
        Connection connection;
        synchronized (connections) {
            connection = connections.remove(server.url());
        }
        try {
            if (connection != null) {
                connection.close();
            }
        } catch (SQLException alreadyBroken) {
            // The next query opens another.
        }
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
