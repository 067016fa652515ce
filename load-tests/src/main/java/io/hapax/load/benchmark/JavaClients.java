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

/** Inserts billing rows through ClickHouse's own Java clients. */
final class JavaClients {
    private final Endpoint target;
    private final TableName table;
    private long nextRow;

    JavaClients(Endpoint target, TableName table) {
        this.target = target;
        this.table = table;
    }

    Connection connect(boolean rowBinary) throws SQLException {
        var properties = new Properties();
        properties.setProperty("user", target.account().user());
        properties.setProperty("password", target.account().password());
        properties.setProperty("beta.row_binary_for_simple_insert", Boolean.toString(rowBinary));
        return DriverManager.getConnection("jdbc:clickhouse:" + target.url(), properties);
    }

    Sender preparedBatches(Connection connection, int rows) {
        return () -> {
            try (PreparedStatement insert =
                    connection.prepareStatement("INSERT INTO " + table + " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")) {
                for (int i = 0; i < rows; i++) {
                    bind(insert, nextRow++);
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

    Client compressingClient() {
        return new Client.Builder()
                .addEndpoint(target.url().toString())
                .setUsername(target.account().user())
                .setPassword(target.account().password())
                .compressClientRequest(true)
                .build();
    }

    Sender jsonStreams(Client client, int rows) {
        return () -> {
            var body = new ByteArrayInputStream(Billing.json(Billing.range(nextRow, nextRow + rows)));
            nextRow += rows;
            client.insert(table.toString(), body, ClickHouseFormat.JSONEachRow)
                    .get()
                    .close();
            return rows;
        };
    }
}
