package io.hapax.store;

import io.hapax.guard.Definition;
import io.hapax.guard.StoppedException;
import io.hapax.sql.TableName;
import io.hapax.store.TableInfo.Described;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A table that has been found fit to guard, with its views. */
record Inspection(TableInfo table, TableSchema schema, List<Feed> feeds) {
    private static final Logger LOG = LoggerFactory.getLogger(Inspection.class);

    /** How many of the newest parts' tokens a table remembers. */
    static final String WINDOW = "non_replicated_deduplication_window";

    private static final long WINDOW_PARTS = 10_000;

    static Inspection of(Catalog catalog, TableName name, List<String> key) throws IOException {
        TableInfo table = TableInfo.read(catalog, name)
                .orElseThrow(() -> new StoppedException("Table " + name + " does not exist"));
        List<Described> columns = TableInfo.describe(catalog, name.quoted());
        Eligibility.check(table, columns, key);
        var schema = new TableSchema(columns.stream().map(Described::column).toList(), key, table.serverZone());
        return new Inspection(table, schema, Feed.below(catalog, table));
    }

    /** A view with another target counts as another view, since the new target knows no earlier token. */
    Definition definition() {
        return new Definition(
                table.uuid(),
                schema,
                feeds.stream()
                        .map(feed -> new Definition.View(
                                feed.view().name(),
                                feed.view().uuid() + feed.target().uuid()))
                        .toList());
    }

    /** All that an insert reaches, a missing target included. */
    List<TableName> names() {
        return Stream.concat(
                        Stream.of(table.name()),
                        feeds.stream()
                                .flatMap(feed -> Stream.of(
                                        feed.view().name(), feed.view().target())))
                .toList();
    }

    /** While those of {@link #names} have these digests, this inspection holds. */
    Set<String> digests() {
        return Stream.concat(Stream.of(table), feeds.stream().flatMap(feed -> Stream.of(feed.view(), feed.target())))
                .map(TableInfo::digest)
                .collect(Collectors.toSet());
    }

    /** Turns on the table settings that a guard relies on, and returns them all. A window that is set is left alone. */
    void applySettings(Catalog catalog) throws IOException {

        if (table.isLocalMergeTree()) {
            ensure(catalog, table, WINDOW, WINDOW_PARTS);
        }
        for (TableInfo target : feeds.stream().map(Feed::target).distinct().toList()) {
            try {
                if (target.isLocalMergeTree()) {
                    ensure(catalog, target, WINDOW, WINDOW_PARTS);
                }
            } catch (IOException failure) {
                // Without it a failed view is put in doubt rather than completed, which is no reason to stop inserts.
                LOG.warn("Cannot set {} on {}: {}", WINDOW, target.name(), failure.getMessage());
            }
        }
    }

    private static void ensure(Catalog catalog, TableInfo table, String name, long value) throws IOException {
        long current = table.setting(name);
        if (current == 0) {
            catalog.execute("ALTER TABLE %s MODIFY SETTING %s = %d"
                    .formatted(table.name().quoted(), name, value));
        }
    }
}
