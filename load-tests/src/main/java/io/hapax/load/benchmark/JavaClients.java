package io.hapax.load.benchmark;

import com.clickhouse.client.api.Client;
import com.clickhouse.data.ClickHouseFormat;
import io.hapax.load.rig.Endpoint;
import io.hapax.load.traffic.Billing;
import io.hapax.sql.TableName;
import java.io.ByteArrayInputStream;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicLong;

/** Inserts billing rows through ClickHouse's own Java clients. */
final class JavaClients {
    /** Shared, so that every client has new keys. */
    private static final AtomicLong NEXT_ROW = new AtomicLong();

    private final Endpoint target;
    private final TableName table;

    JavaClients(Endpoint target, TableName table) {
        this.target = target;
        this.table = table;
    }

    private Connection connect() throws SQLException {
        var properties = new Properties();
        properties.setProperty("user", target.account().user());
        properties.setProperty("password", target.account().password());
        properties.setProperty("clickhouse_setting_async_insert", "0");
        return DriverManager.getConnection("jdbc:clickhouse:" + target.url(), properties);
    }

    /** The connection is left to the end of the process. */
    Sender preparedBatches(int rows) throws SQLException {
        Connection connection = connect();
        return () -> {
            try (PreparedStatement insert =
                    connection.prepareStatement("INSERT INTO " + table + " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")) {
                for (int i = 0; i < rows; i++) {
                    bind(insert, NEXT_ROW.getAndIncrement());
                    insert.addBatch();
                }
                return insert.executeBatch().length;
            }
        };
    }

    private static void bind(PreparedStatement insert, long row) throws SQLException {
        Billing.Usage usage = Billing.usage(row);
        insert.setString(1, Billing.key(row));
        insert.setString(2, usage.customer());
        insert.setObject(3, usage.usedAt());
        insert.setString(4, usage.meter());
        insert.setString(5, usage.region());
        insert.setString(6, usage.resource());
        insert.setBigDecimal(7, usage.quantity());
        insert.setBigDecimal(8, usage.unitPrice());
        insert.setBigDecimal(9, usage.amount());
    }

    private Client compressingClient() {
        return new Client.Builder()
                .addEndpoint(target.url().toString())
                .setUsername(target.account().user())
                .setPassword(target.account().password())
                .compressClientRequest(true)
                .serverSetting("async_insert", "0")
                .build();
    }

    Sender jsonStreams(int rows) {
        Client client = compressingClient();
        return () -> {
            long first = NEXT_ROW.getAndAdd(rows);
            var body = new ByteArrayInputStream(Billing.json(Billing.range(first, first + rows)));
            client.insert(table.toString(), body, ClickHouseFormat.JSONEachRow)
                    .get()
                    .close();
            return rows;
        };
    }
}
