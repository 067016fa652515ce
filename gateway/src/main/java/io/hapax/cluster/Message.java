package io.hapax.cluster;

import com.fasterxml.jackson.annotation.JsonTypeInfo;
import io.hapax.api.DedupTable;
import io.hapax.api.Doubt;
import io.hapax.rows.InsertFormat;
import io.hapax.types.TableSchema;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** A call from one gateway to another. Keys or rows may follow it; see {@link PeerCodec}. */
@JsonTypeInfo(use = JsonTypeInfo.Id.MINIMAL_CLASS)
sealed interface Message {
    /** Answered with the gateway's state, at once unless that still has the known version. */
    record Heartbeat(long knownVersion) implements Message {}

    /** Answered once the gateway has acted on it. */
    record Notification(Peers.Change change) implements Message {}

    /** A call on the guard of a shard that the gateway owns. */
    record TableRequest(TableShard shard, String configVersion, Task task) implements Message {}

    /** A method of {@link DedupTable}, with its arguments. */
    @JsonTypeInfo(use = JsonTypeInfo.Id.MINIMAL_CLASS)
    sealed interface Task {}

    /** An {@link InsertFormat} without its header, which precedes the rows. */
    record Format(List<String> columns, String name, Map<String, String> settings, int headerBytes) {
        static Format of(InsertFormat format) {
            return new Format(
                    format.columns(),
                    format.name(),
                    format.settings(),
                    format.header().remaining());
        }

        InsertFormat withHeader(byte[] header) {
            return new InsertFormat(columns, name, ByteBuffer.wrap(header), settings);
        }
    }

    /** The header and the rows follow. Their size is an estimate. */
    record Submit(TableSchema scannedUnder, Format format, int sizeBytes) implements Task {}

    record Describe(Which which) implements Task {
        enum Which {
            LAST,
            FRESH,
            OF_KEYS
        }
    }

    /** The keys follow. Without a schema it stands for {@link DedupTable#containsFresh}. */
    record Find(@Nullable TableSchema encodedUnder) implements Task {}

    /** The keys follow, and then the header and the rows. */
    record CheckForOtherShard(TableSchema encodedUnder, Format format) implements Task {}

    record Refresh(long timeoutMillis) implements Task {}

    record Forget() implements Task {}

    /** The keys follow. */
    record MarkErased(TableSchema encodedUnder) implements Task {}

    record ReportDuplicates(int shard, long rows) implements Task {}

    record Verify() implements Task {}

    record Settle(String doubt, Doubt.@Nullable Repair repair) implements Task {}
}
