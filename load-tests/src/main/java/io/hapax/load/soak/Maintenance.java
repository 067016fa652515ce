package io.hapax.load.soak;

import static io.hapax.testing.GatewayCalls.patiently;
import static io.hapax.testing.Usage.range;
import static java.util.stream.Collectors.joining;

import io.hapax.testing.GatewayCalls;
import io.hapax.testing.Http;
import io.hapax.testing.Reply;
import io.hapax.testing.Usage;
import java.util.List;

/**
 * What people do to a table while clients insert, directly or through the gateway. Mutations run in the background, as a
 * server's do. The rows that it removes are its own, in partitions that the clients leave alone.
 */
final class Maintenance {
    /** The clients' keys are below this. */
    static final int FIRST_KEY = 1_000_000_000;

    private static final int REMOVED_PARTITION = 2;
    private static final int EXPIRING_PARTITION = 3;
    private static final List<Integer> REMOVED_KEYS = range(FIRST_KEY, FIRST_KEY + 20);

    private final SingleGateway deployment;
    private int nextExpiringKey = FIRST_KEY + REMOVED_KEYS.size();

    Maintenance(SingleGateway deployment) {
        this.deployment = deployment;
    }

    void doHarmless(Clients clients) {
        switch (deployment.random.nextInt(5)) {
            case 0 -> run("ALTER TABLE $t DELETE WHERE part = 9", "DELETE FROM $t WHERE part = 9");
            case 1 -> run("OPTIMIZE TABLE $t FINAL");
            case 2 -> changeAnotherColumn("amount", clients);
            case 3 -> changeAnotherColumn("toUInt64(id)", clients);
            default -> expireRows();
        }
    }

    /** Ids are not numeric, so a mutation that parses them as numbers never finishes. */
    private void changeAnotherColumn(String value, Clients clients) {
        run("ALTER TABLE $t ADD COLUMN spare UInt64", "ALTER TABLE $t UPDATE spare = " + value + " WHERE 1");
        clients.awaitProgress();
        run("KILL MUTATION WHERE command LIKE '%spare%' SYNC", "ALTER TABLE $t DROP COLUMN spare");
    }

    private void expireRows() {
        List<Integer> keys = range(nextExpiringKey, nextExpiringKey + 10);
        nextExpiringKey += keys.size();
        run("ALTER TABLE $t MODIFY TTL toDateTime(1000) + part DELETE WHERE part = " + EXPIRING_PARTITION);
        expect(200, keys, EXPIRING_PARTITION, false);
        patiently().until(() -> {
            run("OPTIMIZE TABLE $t FINAL");
            return rowsIn(EXPIRING_PARTITION) == 0;
        });
        require(
                GatewayCalls.summary(expect(200, keys, EXPIRING_PARTITION, false))
                                .getInteger("written")
                        == 0,
                "Expired rows were stored again");
        run("ALTER TABLE $t REMOVE TTL");
        removeFromView(EXPIRING_PARTITION);
    }

    /** A replay must be refused while the view counts the rows, and a reload must bring each back once. */
    void removeRows(Clients clients) {
        expect(200, REMOVED_KEYS, REMOVED_PARTITION, false);
        String removal = SoakFault.any(
                List.of(
                        "ALTER TABLE $t DELETE WHERE part = 2",
                        "DELETE FROM $t WHERE part = 2",
                        "ALTER TABLE $t DROP PARTITION 2",
                        "ALTER TABLE $t DETACH PARTITION 2"),
                deployment.random);
        run(removal);
        expect(409, REMOVED_KEYS, REMOVED_PARTITION, false);
        clients.awaitProgress();
        if (removal.contains("DETACH")) {
            deployment
                    .engine()
                    .query("ALTER TABLE " + deployment.usage.table() + " ATTACH PARTITION " + REMOVED_PARTITION);
        } else {
            removeFromView(REMOVED_PARTITION);
        }
        expect(200, REMOVED_KEYS, REMOVED_PARTITION, true);
        require(rowsIn(REMOVED_PARTITION) == REMOVED_KEYS.size(), "A reload lost or doubled rows");
    }

    private void run(String... statements) {
        Http way = deployment.random.nextBoolean()
                ? deployment.http()
                : deployment.engine().http();
        for (String statement : statements) {
            way.parameter("mutations_sync", 0).query(statement.replace("$t", deployment.usage.table()));
        }
    }

    private Reply expect(int status, List<Integer> keys, int partition, boolean reload) {
        String rows = keys.stream().map(key -> Usage.row(key, partition)).collect(joining());
        Http insert = deployment
                .http()
                .parameter("hapax_reload", reload ? 1 : 0)
                .parameter("query", "INSERT INTO " + deployment.usage.table() + " FORMAT JSONEachRow");
        Reply reply = patiently().until(() -> insert.post(rows), any -> any.status() < 500);
        require(reply.status() == status, "Expected " + status + " and got " + reply);
        return reply;
    }

    private int rowsIn(int partition) {
        return Integer.parseInt(deployment
                .engine()
                .query("SELECT count() FROM " + deployment.usage.table() + " WHERE part = " + partition));
    }

    private void removeFromView(int partition) {
        deployment
                .engine()
                .query("ALTER TABLE " + deployment.viewTarget() + " DELETE WHERE part = " + partition
                        + " SETTINGS mutations_sync = 1");
    }

    private static void require(boolean promise, String complaint) {
        if (!promise) {
            throw new AssertionError(complaint);
        }
    }
}
