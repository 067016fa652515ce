package io.hapax.http;

import io.hapax.auth.Accounts;
import io.hapax.auth.Caller;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.sql.Destination;
import io.hapax.sql.TableName;
import io.hapax.sql.Transfer;
import io.hapax.tables.Tables;
import java.io.IOException;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.TreeSet;

/** Refuses requests whose rows might reach a guarded table without passing its guard. Thread-safe. */
record BypassCheck(Tables tables, Accounts accounts, WritePathGraph graph) {
    /** Whether any guard does more than observe, including guards that this gateway has not loaded yet. */
    boolean isActive() throws IOException {
        tables.confirmList();
        return !tables.enforced().isEmpty();
    }

    /** Judges by the name alone, without asking for the current database. */
    boolean mayBeGuarded(Destination.Table named) throws IOException {
        return tables.names().stream().anyMatch(any -> named.mayBe(any, any.database()));
    }

    /** @param database the one in which the request runs */
    void refuseIfGuarded(Caller caller, List<? extends Destination> destinations, String database, String reason)
            throws IOException {
        for (Destination destination : destinations) {
            List<TableName> reached = destination.among(tables.enforced(), database);
            if (!reached.isEmpty()) {
                throw refusal(reached.get(0), reason);
            }
            refuseIfDownstream(caller, destination, database, true);
        }
    }

    /** @param throughViews false for rows that arrive as whole parts, which views do not see */
    void refuseIfDownstream(Caller caller, Destination destination, String database, boolean throughViews)
            throws IOException {
        Optional<TableName> guarded = graph.findDownstream(destination, database, tables.enforced(), throughViews);
        if (guarded.isPresent()) {
            // The error names a guarded table, so the client must be authenticated.
            accounts.logIn(caller);
            throw refusal(
                    guarded.get(),
                    "its target passes rows on to that table, through a view or its engine; insert into the guarded table itself");
        }
    }

    /** The guarded tables that a transfer names, sorted. Parts must not reach one through another table. */
    List<TableName> reachedBy(Caller caller, Transfer transfer, String database) throws IOException {
        var reached = new TreeSet<>(Comparator.comparing(TableName::quoted));
        for (Destination destination :
                transfer instanceof Transfer.Detach detach ? List.of(detach.table()) : transfer.destinations()) {
            List<TableName> named = destination.among(tables.enforced(), database);
            if (named.isEmpty() && transfer instanceof Transfer.Parts) {
                refuseIfDownstream(caller, destination, database, false);
            }
            reached.addAll(named);
        }
        return List.copyOf(reached);
    }

    static ClickHouseException refusal(TableName guarded, String reason) {
        return ErrorCode.QUERY_IS_PROHIBITED.because(
                "this statement could put duplicates into the guarded table " + guarded + ": " + reason);
    }
}
