package io.hapax.http;

import io.hapax.cluster.Lease;
import io.hapax.cluster.Peer;
import io.hapax.cluster.TableShard;
import io.hapax.sql.TableName;
import io.hapax.tables.Tables;
import java.io.IOException;
import java.util.Optional;

/** Passes a request on to the gateway that is to serve it. Each method returns false if that is this one. */
record Owners(Tables guards) {
    /** The shards of a split table have owners of their own, and get their rows from the gateway that has scanned them. */
    boolean forwardToOwner(Call call, TableName table) throws IOException {
        for (Lease lease : guards.leasesOf(table)) {
            if (lease.shard().equals(TableShard.whole(table))) {
                return forward(call, guards.peers().ownerOf(lease, call.exchange().request));
            }
        }
        return false;
    }

    /** For a statement that creates the table. */
    boolean forwardToFounder(Call call, TableName table) throws IOException {
        return forward(call, guards.peers().ddlCoordinatorOf(table, call.exchange().request));
    }

    private static boolean forward(Call call, Optional<Peer> other) throws IOException {
        if (other.isPresent()) {
            call.passOn(Relay.toOwner(other.get(), call.exchange()));
        }
        return other.isPresent();
    }
}
