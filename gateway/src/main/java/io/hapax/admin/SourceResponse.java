package io.hapax.admin;

import com.fasterxml.jackson.annotation.JsonInclude;
import io.hapax.kafka.SourceDefinition;
import io.hapax.kafka.SourceStatus;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** A source as the admin calls show it. */
@JsonInclude(JsonInclude.Include.NON_NULL)
record SourceResponse(
        String name,
        String table,
        List<String> topics,
        @Nullable String topicPattern,
        @Nullable String start,
        String format,
        @Nullable String envelope,
        List<String> columns,
        @Nullable Map<String, String> fields,
        Map<String, String> settings,
        Map<String, String> properties,
        String group,
        String deadLetterTable,
        SourceStatus.State state,
        @Nullable String message,
        @Nullable Long lag,
        @Nullable Long lagSeconds,
        @Nullable Long deadLetters,
        List<SourceStatus.Partition> partitions,
        SourceStatus.Activity activity) {

    static SourceResponse of(SourceStatus status, OptionalLong deadLetters) {
        SourceDefinition definition = status.definition();
        return new SourceResponse(
                status.name(),
                definition.table().toString(),
                definition.topics(),
                definition.topicPattern(),
                definition.start(),
                definition.format(),
                definition.envelope(),
                definition.columns(),
                definition.fields() == null ? null : new TreeMap<>(definition.fields()),
                new TreeMap<>(definition.settings()),
                new TreeMap<>(definition.properties()),
                status.group(),
                definition.deadLetterTable().toString(),
                status.state(),
                status.message(),
                status.lag(),
                status.lagSeconds(),
                deadLetters.isPresent() ? Long.valueOf(deadLetters.getAsLong()) : null,
                status.partitions(),
                status.activity());
    }
}
