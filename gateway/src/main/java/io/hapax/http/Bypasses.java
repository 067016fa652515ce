package io.hapax.http;

import io.hapax.api.DedupTable;
import io.hapax.api.GuardOptions;
import io.hapax.auth.Accounts;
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
import java.util.Set;
import java.util.TreeSet;

/** Refuses requests whose rows might reach a guarded table without passing its guard. Thread-safe. */
record Bypasses(Tables guards, Accounts accounts, WritePathGraph feeds) {
    /** The tables that must get no duplicate: those of all guards that do more than observe, with their storage. */
    Set<TableName> enforced() throws IOException {
        return guards.enforced();
    }

    static boolean observes(DedupTable guard) {
        return guard.options().mode() == GuardOptions.Mode.OBSERVE;
    }

    /** As {@link #enforced}, with the guards that this gateway may not yet have heard of. */
    Set<TableName> confirmed() throws IOException {
        guards.confirmList();
        return enforced();
    }

    /** As far as the name tells without asking for the current database. */
    boolean mayBeGuarded(Destination.Table named) throws IOException {
        return guards.names().stream().anyMatch(any -> named.mayBe(any, any.database()));
    }

    /** @param database the one in which the request runs */
    void refuseIfGuarded(Call call, List<? extends Destination> destinations, String database, String reason)
            throws IOException {
        for (Destination destination : destinations) {
            List<TableName> reached = WritePathGraph.among(enforced(), destination, database);
            if (!reached.isEmpty()) {
                throw refusal(reached.get(0), reason);
            }
            refuseIfPassedOn(call, destination, database);
        }
    }

    void refuseIfPassedOn(Call call, Destination destination, String database) throws IOException {
        refuseIfBehind(call, feeds.guardedBehind(destination, database, enforced(), true));
    }

    /** The guarded tables that a transfer is about, in a fixed order. Parts must not reach one through another table. */
    List<TableName> reachedBy(Call call, Transfer transfer, String database) throws IOException {
        var reached = new TreeSet<>(Comparator.comparing(TableName::quoted));
        for (Destination destination :
                transfer instanceof Transfer.Detach detach ? List.of(detach.table()) : transfer.destinations()) {
            List<TableName> named = WritePathGraph.among(enforced(), destination, database);
            if (named.isEmpty() && transfer instanceof Transfer.Parts) {
                refuseIfBehind(call, feeds.guardedBehind(destination, database, enforced(), false));
            }
            reached.addAll(named);
        }
        return List.copyOf(reached);
    }

    private void refuseIfBehind(Call call, Optional<TableName> behind) throws IOException {
        if (behind.isPresent()) {
            // Which tables are guarded is not for strangers to learn.
            accounts.logIn(call.caller().account());
            throw refusal(
                    behind.get(),
                    "its target passes rows on to that table, through a view or its engine; insert into the guarded table itself");
        }
    }

    static ClickHouseException refusal(TableName guarded, String reason) {
        return ErrorCode.QUERY_IS_PROHIBITED.because(
                "this statement could put duplicates into the guarded table " + guarded + ": " + reason);
    }
}
