package io.hapax.admin;

import io.hapax.auth.Caller;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.Credentials;
import io.hapax.clickhouse.Request;
import io.hapax.sql.TableName;
import io.vertx.core.json.JsonArray;
import java.io.IOException;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The ClickHouse account behind a call. ClickHouse alone decides what it may do. */
record AdminCaller(ClickHouse clickHouse, Credentials account) {
    String query(String sql) throws IOException {
        return query(Request.of(sql));
    }

    String query(Request request) throws IOException {
        return clickHouse.text(request.as(account).header("X-ClickHouse-Format", "JSONCompactEachRow"));
    }

    Stream<JsonArray> rows(String sql) throws IOException {
        return query(sql).lines().map(JsonArray::new);
    }

    boolean holds(String privilege, TableName table) throws IOException {
        return Caller.of(clickHouse, account).holds(privilege, table);
    }

    void require(String privilege, TableName table) throws IOException {
        if (!holds(privilege, table)) {
            throw new AdminException(403, "This call needs the grant " + privilege + " ON " + table);
        }
    }

    /** A read-only profile outweighs any grant. */
    void requireToChange(String privilege, TableName table) throws IOException {
        require(privilege, table);
        if (!query("SELECT toUInt8(getSetting('readonly'))").equals("[0]")) {
            throw new AdminException(403, "Account " + account + " is read-only");
        }
    }

    /** The tables that exist and that the account may know of. */
    Set<TableName> visibleTables() throws IOException {
        return rows("SELECT database, name FROM system.tables")
                .map(row -> new TableName(row.getString(0), row.getString(1)))
                .collect(Collectors.toSet());
    }
}
