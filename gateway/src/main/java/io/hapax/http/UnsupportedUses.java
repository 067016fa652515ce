package io.hapax.http;

import io.hapax.auth.Accounts;
import io.hapax.auth.ClientContext;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.store.upsert.StorageNames;
import io.hapax.tables.PrimaryKeyTables;
import io.hapax.upsert.ddl.UnsupportedStatements.Use;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** Checks a statement that is about to be relayed for what it would do to primary-key tables. */
record UnsupportedUses(ClientRequest request, PrimaryKeyTables tables, Accounts accounts) {

    /**
     * Refuses a statement that ClickHouse would accept, and that would do nothing to a primary-key table or break it. Before
     * DROP DATABASE it drops the database's primary-key tables, whose storage ClickHouse would leave behind.
     */
    void check() throws IOException {
        List<TableName> names = tables.names();
        List<Use> uses =
                names.isEmpty() ? List.of() : request.body().reader().unsupportedUses(request.queryParameters());
        if (uses.isEmpty()) {
            return;
        }
        ClientContext context = accounts.context(request.caller());
        var doomed = new ArrayList<TableName>();
        for (Use use : uses) {
            for (TableName name : context.isTemporary(use.target()) ? List.<TableName>of() : names) {
                boolean meant = StorageNames.viewsOf(name).stream()
                        .anyMatch(view -> use.target().mayBe(view, context.database()));
                if (!meant || tables.find(name).isEmpty()) {
                    continue;
                }
                // The statement may be meant for one replica, and a replicated table is dropped on all.
                if (!use.dropsDatabase() || tables.isReplicated(name)) {
                    throw ErrorCode.NOT_IMPLEMENTED.because("the primary-key table " + name + " " + use.reason());
                }
                TableStatements.requireDdl(request, context);
                request.caller().require("DROP TABLE", name);
                doomed.add(name);
            }
        }
        if (!doomed.isEmpty()) {
            String database = Sql.identifier(doomed.get(0).database());
            if (!request.caller().holds("DROP DATABASE ON " + database + ".*")) {
                throw ErrorCode.ACCESS_DENIED.because(
                        "the statement needs the grant DROP DATABASE ON " + database + ".*");
            }
        }
        for (TableName name : doomed) {
            tables.drop(name);
        }
    }
}
