package io.hapax.load.traffic;

import io.hapax.load.rig.Endpoint;
import io.hapax.load.rig.Rig;
import io.hapax.load.rig.Tables;
import io.hapax.sql.TableName;
import io.hapax.store.server.Scripts;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.util.Map;

/** A copy of the billing example, with its view, in a database of its own. */
public record BillingTable(Endpoint engine, TableName name) {
    public static BillingTable create(Rig rig) throws IOException, InterruptedException {
        String database = rig.newName("billing");
        for (String statement : Scripts.read("billing.sql").orElseThrow()) {
            rig.engine().query(statement.replaceAll("\\bbilling\\b", database));
        }
        return new BillingTable(rig.engine(), new TableName(database, "usage"));
    }

    public static BillingTable withRows(Rig rig, int rows) throws IOException, InterruptedException {
        BillingTable table = create(rig);
        rig.engine().send("POST", table.insertPath(), Map.of(), Billing.json(Billing.range(0, rows)));
        return table;
    }

    public TableSchema schema() throws IOException, InterruptedException {
        return Tables.schema(engine, name, Billing.KEY);
    }

    public String insertPath() {
        return Endpoint.insertPath(name, Billing.FORMAT);
    }

    /** Throws unless the table holds each of the rows {@code [from, to)} once, and the invoices charge for just those. */
    public void checkHoldsOnce(long from, long to) throws IOException, InterruptedException {
        long rows = to - from;
        String amount = Billing.amount(from, to).stripTrailingZeros().toPlainString();
        check(
                "SELECT count(), uniqExact(metric_id), sum(amount), (SELECT (sum(metrics), sum(amount)) FROM %s.invoices)"
                        .formatted(name.database()),
                "%d\t%d\t%s\t(%d,%s)".formatted(rows, rows, amount, rows, amount));
    }

    private void check(String select, String expected) throws IOException, InterruptedException {
        String found = engine.query(select + " FROM " + name.quoted());
        if (!found.equals(expected)) {
            throw new IllegalStateException("%s FROM %s gives %s, not %s".formatted(select, name, found, expected));
        }
    }

    /** Spares later runs this table's merges. */
    public void stopMerges() throws IOException, InterruptedException {
        engine.query("SYSTEM STOP MERGES " + name.quoted());
    }
}
