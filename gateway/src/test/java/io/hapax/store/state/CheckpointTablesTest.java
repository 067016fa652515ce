package io.hapax.store.state;

import static io.hapax.testing.GatewayCalls.patiently;

import io.hapax.testing.StoredKeys;
import io.hapax.testing.TestGateway;
import org.junit.jupiter.api.Test;

class CheckpointTablesTest {
    private final TestGateway gateway = TestGateway.shared();

    /** Without them a standby is never warm, and every start reads the whole storage. */
    @Test
    void aPrimaryKeyTablesEventIdsAreStoredBesideItsKeys() {
        String database = gateway.engine().newDatabase();
        gateway.query("""
                CREATE TABLE %s.sums (k UInt8, amount UInt64, id String, PRIMARY KEY (k) NOT ENFORCED)
                WITH ('table.merge-engine' = 'aggregation', 'fields.amount.agg' = 'sum', 'event-id.field' = 'id')""".formatted(database));
        try {
            gateway.query("INSERT INTO " + database + ".sums VALUES (0, 1, 'a'), (0, 1, 'b'), (0, 1, 'c')");

            String ofGuard = "guard IN (SELECT id FROM hapax.guards WHERE database = '%s')".formatted(database);
            patiently()
                    .until(
                            () -> StoredKeys.read(gateway.engine()::query, ofGuard)
                                    .size(),
                            keys -> keys == 4);
        } finally {
            gateway.query("DROP TABLE " + database + ".sums");
        }
    }
}
