package io.hapax.store.table;

import io.hapax.api.StoppedException;
import io.hapax.parts.Definition;
import io.hapax.sql.TableName;
import io.hapax.store.server.Catalog;
import io.hapax.store.server.TableInfo;
import io.hapax.store.server.TableInfo.Described;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A table that has been found fit to guard, with its views. */
public record Inspection(TableInfo table, TableSchema schema, List<ViewEdge> feeds) {

    public static Inspection of(Catalog catalog, TableName name, List<String> key) throws IOException {
        TableInfo table = TableInfo.read(catalog, name)
                .orElseThrow(() -> new StoppedException("Table " + name + " does not exist"));
        List<Described> columns = TableInfo.describe(catalog, name.quoted());
        Eligibility.check(table, columns, key);
        var schema = new TableSchema(columns.stream().map(Described::column).toList(), key, table.serverZone());
        return new Inspection(table, schema, ViewEdge.below(catalog, table));
    }

    /** A view with another target counts as another view, since the new target knows no earlier token. */
    public Definition definition(List<String> attention) {
        List<Definition.View> views = feeds.stream()
                .map(feed -> new Definition.View(
                        feed.view().name(), feed.view().uuid() + feed.target().uuid(), feed.above()))
                .toList();
        return new Definition(
                table.uuid(),
                schema,
                views,
                table.hasTtl(),
                table.engine().endsWith("ReplacingMergeTree"),
                List.copyOf(attention));
    }

    /** All that an insert reaches, a missing target included. */
    public List<TableName> names() {
        return Stream.concat(
                        Stream.of(table.name()),
                        feeds.stream()
                                .flatMap(feed -> Stream.of(
                                        feed.view().name(), feed.view().target())))
                .toList();
    }

    /** While those of {@link #names} have these digests, this inspection holds. */
    public Set<String> digests() {
        return Stream.concat(Stream.of(table), feeds.stream().flatMap(feed -> Stream.of(feed.view(), feed.target())))
                .map(TableInfo::digest)
                .collect(Collectors.toSet());
    }
}
