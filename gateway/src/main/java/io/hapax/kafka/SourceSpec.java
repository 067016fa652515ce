package io.hapax.kafka;

import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.Request;
import io.hapax.sql.Sql;
import io.hapax.store.Json;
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
    static List<SourceSpec> readAll(ClickHouse clickHouse) throws IOException {
        Request request =
                Request.of("SELECT spec FROM hapax.sources FINAL FORMAT TSVRaw").with("use_query_cache", "0");
        var specs = new ArrayList<SourceSpec>();
        for (String line : clickHouse.text(request).lines().toList()) {
            specs.add(Json.MAPPER.readValue(line, SourceSpec.class));
        }
        return specs;
    }

    void save(ClickHouse clickHouse) throws IOException {
        String sql = "INSERT INTO hapax.sources (name, revision, spec) VALUES (%s, %d, %s)"
                .formatted(Sql.literal(name), revision, Sql.literal(Json.MAPPER.writeValueAsString(this)));
        clickHouse.text(Request.of(sql).with("async_insert", "0"));
    }
}
