package io.hapax.load.soak;

import io.hapax.testing.GatewayCalls;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/**
 * A primary-key table that sums events. Each event adds one to a hexadecimal digit of its own in some row's sum, so the
 * sums show how often each was counted. Neighbouring events go to different rows, so that a row is written for long enough
 * to change owners.
 */
final class SummingTable {
    private static final int DIGITS = 15;
    private static final int DIGIT_BITS = 4;
    private static final int OPEN_ROWS = 16;

    private SummingTable() {}

    static SoakTable create(GatewayCalls gateway, String table) {
        gateway.query("""
                CREATE TABLE %s (id BIGINT, total BIGINT, event STRING, PRIMARY KEY (id) NOT ENFORCED)
                WITH ('table.merge-engine' = 'aggregation', 'fields.total.agg' = 'sum', 'event-id.field' = 'event')""".formatted(table));
        return new SoakTable(
                table,
                (event, random) -> row(event),
                () -> events(gateway.engine().query("SELECT id, total FROM " + table)));
    }

    private static String row(int event) {
        int id = event / (OPEN_ROWS * DIGITS) * OPEN_ROWS + event % OPEN_ROWS;
        int digit = event / OPEN_ROWS % DIGITS;
        return "{\"id\":%d,\"total\":%d,\"event\":\"e-%d\"}\n".formatted(id, 1L << (DIGIT_BITS * digit), event);
    }

    private static List<Integer> events(String sums) {
        var events = new ArrayList<Integer>();
        sums.lines().map(line -> line.split("\t", -1)).forEach(fields -> {
            int id = Integer.parseInt(fields[0]);
            long total = Long.parseLong(fields[1]);
            for (int digit = 0; digit < DIGITS; digit++) {
                int times = (int) (total >> (DIGIT_BITS * digit)) & ((1 << DIGIT_BITS) - 1);
                events.addAll(
                        Collections.nCopies(times, (id / OPEN_ROWS * DIGITS + digit) * OPEN_ROWS + id % OPEN_ROWS));
            }
        });
        return events;
    }
}
