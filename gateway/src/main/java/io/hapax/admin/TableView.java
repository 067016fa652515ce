package io.hapax.admin;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonUnwrapped;
import io.hapax.cluster.Lease;
import io.hapax.cluster.Peers;
import io.hapax.guard.AuditTrail;
import io.hapax.guard.Doubt;
import io.hapax.guard.GuardOptions;
import io.hapax.guard.GuardStatus;
import io.hapax.guard.Guarded;
import io.hapax.guard.UnavailableException;
import io.hapax.store.Guards;
import java.net.URI;
import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A guarded table as the admin calls show it.
 *
 * @param path where its own calls are
 */
@JsonInclude(JsonInclude.Include.NON_NULL)
record TableView(
        String table,
        String path,
        @JsonUnwrapped GuardOptions options,
        GuardStatus.State state,
        @Nullable String message,
        GuardStatus.@Nullable Progress progress,
        List<LeaseView> leases,
        long keys,
        long indexBytes,
        long storedDuplicates,
        int unfinishedCommits,
        List<DoubtView> doubts,
        List<String> attention,
        GuardStatus.Activity activity,
        AuditTrail.@Nullable Status audit) {

    /** @param where selects the rows in doubt from the table */
    @JsonInclude(JsonInclude.Include.NON_NULL)
    record DoubtView(
            String id,
            String view,
            Doubt.Kind kind,
            long rows,
            @Nullable String where,
            String since,
            String reason) {
        static DoubtView of(Doubt doubt) {
            return new DoubtView(
                    doubt.id(),
                    doubt.view().toString(),
                    doubt.kind(),
                    doubt.rows(),
                    doubt.where(),
                    Instant.ofEpochSecond(doubt.time()).toString(),
                    doubt.reason());
        }
    }

    /**
     * Who writes the table, or one of its shards.
     *
     * @param owner null while it has none
     * @param standbys the gateways that hold its keys, and would take over warm
     */
    @JsonInclude(JsonInclude.Include.NON_NULL)
    record LeaseView(@Nullable Integer shard, @Nullable URI owner, List<URI> standbys) {
        static LeaseView of(Lease lease, Peers peers) {
            int shard = lease.unit().shard();
            return new LeaseView(
                    shard == 0 ? null : shard, peers.addressOfOwner(lease).orElse(null), peers.addressesOfHeirs(lease));
        }
    }

    static TableView of(Guards guards, Guarded guard) throws UnavailableException {
        GuardStatus status = guard.status();
        GuardStatus.Contents contents = status.contents();
        return new TableView(
                guard.table().toString(),
                AdminApi.pathOf(guard.table()),
                guard.options(),
                status.state(),
                status.message(),
                status.progress(),
                guards.leasesOf(guard.table()).stream()
                        .map(lease -> LeaseView.of(lease, guards.peers()))
                        .toList(),
                contents.keys(),
                contents.indexBytes(),
                contents.duplicateRows(),
                contents.unfinishedCommits(),
                contents.doubts().stream().map(DoubtView::of).toList(),
                contents.attention(),
                status.activity(),
                status.audit());
    }
}
