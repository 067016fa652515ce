package io.hapax.kafka;

import io.hapax.store.Json;
import io.hapax.store.SourceRows;
import java.io.IOException;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.UUID;

/**
 * A row of {@code hapax.sources}.
 *
 * @param since when the group was given these topics, in seconds since 1970
 */
record SourceSpec(String name, long revision, SourceDefinition definition, String group, long since, Wanted wanted) {
    enum Wanted {
        RUNNING,
        PAUSED,
        DELETED
    }

    /**
     * A group's offsets say what one table holds. So the default group is new for each new source and table, and is never
     * shared with another installation by a coincidence of names.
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
                .filter(spec ->
                        spec.group.equals(group) && spec.definition.topics().containsAll(definition.topics()))
                .map(SourceSpec::since)
                .orElse(Instant.now().getEpochSecond());
        return new SourceSpec(
                name,
                last.map(SourceSpec::revision).orElse(0L) + 1,
                definition,
                group,
                since,
                current.map(SourceSpec::wanted).orElse(Wanted.RUNNING));
    }

    SourceSpec next(Wanted now) {
        return new SourceSpec(name, revision + 1, definition, group, since, now);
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
