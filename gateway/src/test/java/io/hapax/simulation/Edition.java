package io.hapax.simulation;

import io.hapax.api.DedupTable;
import io.hapax.cluster.Lease;
import io.hapax.protocol.TableWriter;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;

/**
 * What a gateway runs for the table under one layout.
 *
 * @param front takes the requests, whichever gateway owns the table
 * @param upkeep is run once a second
 */
record Edition(DedupTable front, List<Member> members, Runnable upkeep, BooleanSupplier outdated) {
    /** @param state all that the gateway's watcher sees of the guard's table; null if it is out of reach */
    record Member(TableWriter<?> guard, Lease lease, Supplier<?> state) {}

    static Edition of(Member only) {
        return new Edition(only.lease.guard(), List.of(only), () -> {}, () -> false);
    }

    List<Lease> leases() {
        return members.stream().map(Member::lease).distinct().toList();
    }
}
