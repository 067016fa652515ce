package io.hapax.cluster;

import com.fasterxml.jackson.annotation.JsonSubTypes;
import com.fasterxml.jackson.annotation.JsonTypeInfo;
import io.hapax.api.DedupTable;
import io.hapax.api.Doubt;
import io.hapax.types.TableSchema;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** What one gateway asks of another. Keys or rows may follow it; see {@link Wire}. */
@JsonTypeInfo(use = JsonTypeInfo.Id.SIMPLE_NAME)
@JsonSubTypes({
    @JsonSubTypes.Type(Message.Beat.class),
    @JsonSubTypes.Type(Message.News.class),
    @JsonSubTypes.Type(Message.Errand.class)
})
sealed interface Message {
    /** Answered with the gateway's view, at once unless it is still of that version. */
    record Beat(long knownVersion) implements Message {}

    /** Answered once the gateway has acted on it. */
    record News(Peers.Change change) implements Message {}

    /** A call of the guard of a unit that the gateway holds. */
    record Errand(TableShard shard, String configVersion, Task task) implements Message {}

    /** A method of {@link DedupTable}, with its arguments. */
    @JsonTypeInfo(use = JsonTypeInfo.Id.SIMPLE_NAME)
    @JsonSubTypes({
        @JsonSubTypes.Type(Submit.class),
        @JsonSubTypes.Type(Describe.class),
        @JsonSubTypes.Type(Find.class),
        @JsonSubTypes.Type(Vouch.class),
        @JsonSubTypes.Type(Refresh.class),
        @JsonSubTypes.Type(Forget.class),
        @JsonSubTypes.Type(Verify.class),
        @JsonSubTypes.Type(Settle.class)
    })
    sealed interface Task {}

    /** The rows follow as the body of an insert of this shape would have them. Their size is an estimate. */
    record Submit(
            TableSchema scannedUnder, List<String> columns, String format, Map<String, String> settings, int sizeBytes)
            implements Task {}

    record Describe(Which which) implements Task {
        enum Which {
            LAST,
            FRESH,
            OF_KEYS
        }
    }

    /** The keys follow. Without a schema it stands for {@link DedupTable#knows}. */
    record Find(@Nullable TableSchema encodedUnder) implements Task {}

    /** The keys follow, and then the shape's header and the rows. */
    record Vouch(
            TableSchema encodedUnder,
            List<String> columns,
            String format,
            Map<String, String> settings,
            int headerBytes)
            implements Task {}

    record Refresh(long patienceMillis) implements Task {}

    record Forget() implements Task {}

    record Verify() implements Task {}

    record Settle(String doubt, Doubt.@Nullable Repair repair) implements Task {}
}
