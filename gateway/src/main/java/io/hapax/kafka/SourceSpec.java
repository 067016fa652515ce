package io.hapax.kafka;

import com.fasterxml.jackson.annotation.JsonInclude;
import io.hapax.kafka.decode.SourceRecord;
import io.hapax.store.server.Json;
import io.hapax.store.state.SourceRows;
import java.io.IOException;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * A row of {@code hapax.sources}.
 *
 * @param since when the group was given these topics, in seconds since 1970
 * @param reloadBefore by {@code topic-partition}, the offset before which removed keys are stored again; null for none
 */
record SourceSpec(
        String name,
        long revision,
        SourceDefinition definition,
        String group,
        long since,
        Wanted wanted,
        @JsonInclude(JsonInclude.Include.NON_NULL) @Nullable Map<String, Long> reloadBefore) {
    enum Wanted {
        RUNNING,
        PAUSED,
        DELETED
    }

    /**
     * A group's offsets describe one table's contents, so each new source or table gets a new group. Its random suffix keeps
     * it apart from another installation's source of the same name.
     */
    static SourceSpec define(String name, SourceDefinition definition, Optional<SourceSpec> last) {
        Optional<SourceSpec> current = last.filter(SourceSpec::exists);
        Optional<SourceSpec> continued =
                current.filter(spec -> spec.definition.table().equals(definition.table()));
        String group = definition
                .properties()
                .getOrDefault(
                        "group.id",
                        continued
                                .map(SourceSpec::group)
                                .orElse("hapax-" + name + "-"
                                        + UUID.randomUUID().toString().substring(0, 8)));
        long since = continued
                .filter(spec -> spec.group.equals(group)
                        && spec.definition.topics().containsAll(definition.topics())
                        && Objects.equals(spec.definition.topicPattern(), definition.topicPattern()))
                .map(SourceSpec::since)
                .orElse(Instant.now().getEpochSecond());
        return new SourceSpec(
                name,
                last.map(SourceSpec::revision).orElse(0L) + 1,
                definition,
                group,
                since,
                current.map(SourceSpec::wanted).orElse(Wanted.RUNNING),
                continued
                        .filter(spec -> spec.group.equals(group))
                        .map(SourceSpec::reloadBefore)
                        .orElse(null));
    }

    SourceSpec next(Wanted now) {
        return new SourceSpec(name, revision + 1, definition, group, since, now, reloadBefore);
    }

    /** After a rewind. One that reloads also finishes an earlier reload, and one that does not ends it. */
    SourceSpec rewound(List<SourceStatus.Move> moves, boolean reload) {
        if (!reload && reloadBefore == null) {
            return this;
        }
        var offsets = new HashMap<String, Long>(reloadBefore == null ? Map.of() : reloadBefore);
        moves.forEach(move -> offsets.merge(move.topic() + "-" + move.partition(), move.from(), Math::max));
        return new SourceSpec(name, revision + 1, definition, group, since, wanted, reload ? offsets : null);
    }

    boolean reloads(SourceRecord record) {
        return reloadBefore != null
                && record.offset()
                        < reloadBefore.getOrDefault(record.partition().toString(), 0L);
    }

    boolean exists() {
        return wanted != Wanted.DELETED;
    }

    /** The latest of every source that has ever been defined. */
    static List<SourceSpec> readAll(SourceRows rows) throws IOException {
        var specs = new ArrayList<SourceSpec>();
        for (String spec : rows.latest()) {
            specs.add(Json.MAPPER.readValue(spec, SourceSpec.class));
        }
        return specs;
    }

    void save(SourceRows rows) throws IOException {
        rows.add(name, revision, Json.MAPPER.writeValueAsString(this));
    }
}
