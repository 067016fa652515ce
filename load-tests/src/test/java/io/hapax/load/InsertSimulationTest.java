package io.hapax.load;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import io.hapax.load.rig.Endpoint;
import io.hapax.load.rig.Gateway;
import io.hapax.load.rig.Rig;
import io.hapax.load.traffic.Billing;
import io.hapax.load.traffic.BillingTable;
import io.hapax.load.traffic.Load;
import io.hapax.load.traffic.Outcome;
import io.hapax.load.traffic.Workload;
import java.util.Map;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** A gateway process, started by the launcher, in front of a real ClickHouse. */
class InsertSimulationTest {
    private static final int CLIENTS = 8;
    private static final int BATCHES = 40;
    private static final Workload OVERLAPPING = new Workload.Fresh(0, 500, 50);

    private static Rig rig;

    @BeforeAll
    static void start() throws Exception {
        rig = new Rig();
    }

    @AfterAll
    static void stop() throws Exception {
        rig.close();
    }

    @Test
    void racingClientsLeaveEachKeyOnceAndEveryInvoiceRight() throws Exception {
        var table = BillingTable.create(rig);
        try (var gateway = new Gateway(rig.newDirectory("gateway"), rig.engine())) {
            gateway.guard(table.name(), Billing.KEY);

            Outcome outcome = Load.ofBatches(gateway.endpoint(), table.insertPath(), OVERLAPPING, CLIENTS, BATCHES)
                    .run();

            assertThat(outcome.rows()).isEqualTo(20_000);
            assertThat(outcome.written()).isEqualTo(10_000);
            table.checkHoldsOnce(0, 10_000);
            gateway.release(table.name());
        }
        rig.engine().send("POST", table.insertPath(), Map.of(), Billing.json(Billing.range(0, 1)));
        assertThatIllegalStateException()
                .as("the check sees one duplicate")
                .isThrownBy(() -> table.checkHoldsOnce(0, 10_000));
    }

    @Test
    void aRefusedInsertFailsTheRun() {
        String path = Endpoint.pathOf("INSERT INTO missing FORMAT JSONEachRow");
        assertThatIOException()
                .isThrownBy(Load.ofBatches(rig.engine(), path, OVERLAPPING, 1, 1)::run)
                .withMessageContaining("UNKNOWN_TABLE");
    }
}
