package io.hapax.admin;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonUnwrapped;
import io.hapax.api.AuditTrail;
import io.hapax.api.DedupTable;
import io.hapax.api.Doubt;
import io.hapax.api.GuardOptions;
import io.hapax.api.GuardStatus;
import io.hapax.api.InsertFailures;
import io.hapax.cluster.Lease;
import io.hapax.cluster.Peers;
import io.hapax.sql.TableName;
import io.hapax.tables.Tables;
import java.io.IOException;
import java.net.URI;
import java.time.Instant;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * A guarded table as the admin calls show it.
 *
 * @param path the path of the table's admin calls
 */
@JsonInclude(JsonInclude.Include.NON_NULL)
record TableResponse(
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
        @Nullable FailuresResponse failures,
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
     * @param standbys the gateways that have its keys loaded, ready to take over
     */
    @JsonInclude(JsonInclude.Include.NON_NULL)
    record LeaseView(@Nullable Integer shard, @Nullable URI owner, List<URI> standbys) {
        static LeaseView of(Lease lease, Peers peers) {
            int shard = lease.shard().number();
            return new LeaseView(
                    shard == 0 ? null : shard, peers.ownerAddress(lease).orElse(null), peers.standbyAddresses(lease));
        }
    }

    /** @param message the last error, or only its name */
    record FailuresResponse(long inserts, boolean all, String since, String message) {
        private static final Pattern ERROR_NAME = Pattern.compile("\\(([A-Z_]+)\\)(?: \\(version .*)?\\s*$");

        /** An error may quote any client's rows, so only the table's administrators see all of it. */
        static FailuresResponse of(InsertFailures.Recent recent, AdminCaller caller, TableName table)
                throws IOException {
            Matcher name = ERROR_NAME.matcher(recent.message());
            String message = caller.holds("SELECT, ALTER TABLE", table)
                    ? recent.message()
                    : (name.find() ? name.group(1) + ". " : "")
                            + "Seeing the whole error takes SELECT and ALTER TABLE.";
            return new FailuresResponse(
                    recent.inserts(),
                    recent.all(),
                    Instant.ofEpochMilli(recent.since()).toString(),
                    message);
        }
    }

    static TableResponse of(AdminCall call, DedupTable guard) throws IOException {
        Tables tables = call.tables();
        GuardStatus status = guard.status();
        GuardStatus.Contents contents = status.contents();
        // A gateway takes inserts for a Distributed table even if it owns no shard, and then no owner knows of its
        // failures.
        InsertFailures.Recent failures = status.failures() != null
                ? status.failures()
                : tables.failuresOf(guard.table()).map(InsertFailures::recent).orElse(null);
        return new TableResponse(
                guard.table().toString(),
                AdminApi.pathOf(guard.table()),
                guard.options(),
                status.state(),
                status.message(),
                status.progress(),
                tables.leasesOf(guard.table()).stream()
                        .map(lease -> LeaseView.of(lease, tables.peers()))
                        .toList(),
                contents.keys(),
                contents.indexBytes(),
                contents.duplicateRows(),
                contents.unfinishedCommits(),
                contents.doubts().stream().map(DoubtView::of).toList(),
                contents.attention(),
                failures == null ? null : FailuresResponse.of(failures, call.caller(), guard.table()),
                status.activity(),
                status.audit());
    }
}
