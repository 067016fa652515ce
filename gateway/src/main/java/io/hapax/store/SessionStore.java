package io.hapax.store;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Request;
import io.hapax.guard.Owner;
import io.hapax.guard.Session;
import io.hapax.guard.Store;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.util.List;
import java.util.stream.Collectors;

/** Owners are recorded by the table's name, so that a guard also fences the guards that came before it. */
record SessionStore(Backend backend, TableName table) implements Store.Sessions {
    @Override
    public String account() {
        return backend.http().account().user();
    }

    @Override
    public List<Registration> owners(long fromEpoch) throws IOException {
        return backend.catalog()
                .query(
                        """
                        SELECT epoch, gateway, account, retired FROM hapax.owners FINAL WHERE %s
                        QUALIFY retired = 0 OR epoch >= %d OR epoch = max(epoch) OVER ()""".formatted(Backend.about(table), fromEpoch),
                        row -> new Registration(
                                new Owner(row.getLong(1), row.getLong(2)), row.getString(3), row.getInt(4) == 1));
    }

    @Override
    public void register(Owner owner) throws IOException {
        record(List.of(owner), false);
    }

    @Override
    public void retire(List<Owner> owners) throws IOException {
        record(owners, true);
    }

    /** The way out when an earlier service account is gone: whoever releases a guard vouches that it writes no more. */
    void retireOtherAccounts() throws IOException {
        List<Owner> foreign = owners(Long.MAX_VALUE).stream()
                .filter(other -> !other.retired() && !other.account().equals(account()))
                .map(Registration::owner)
                .toList();
        if (!foreign.isEmpty()) {
            retire(foreign);
        }
    }

    private void record(List<Owner> owners, boolean retired) throws IOException {
        String rows = owners.stream()
                .map(owner -> "(%s, %s, %d, %d, %s, %d)"
                        .formatted(
                                Sql.literal(table.database()),
                                Sql.literal(table.table()),
                                owner.epoch(),
                                owner.gateway(),
                                Sql.literal(account()),
                                retired ? 1 : 0))
                .collect(Collectors.joining(", "));
        backend.execute(backend.write(
                "INSERT INTO hapax.owners (database, table, epoch, gateway, account, retired) VALUES " + rows));
    }

    @Override
    public void open(Session session) throws IOException {
        backend.http().text(Backend.opening(Request.of("SELECT 1"), session));
    }

    @Override
    public Probe close(Session session) throws IOException {
        try {
            backend.http().text(Backend.fenced(Request.of("SELECT 1"), session).with("close_session", "1"));
            return Probe.IDLE;
        } catch (ClickHouseException error) {
            return switch (error.code()) {
                case Backend.SESSION_NOT_FOUND -> Probe.ABSENT;
                case Backend.SESSION_IS_LOCKED -> Probe.BUSY;
                default -> throw error;
            };
        }
    }
}
