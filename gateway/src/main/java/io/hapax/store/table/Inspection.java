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

/** A table that has passed the checks of {@link Eligibility}, with its views. */
public record Inspection(TableInfo table, TableSchema schema, List<ViewEdge> edges) {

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
        List<Definition.View> views = edges.stream()
                .map(edge -> new Definition.View(edge.view().name(), identityOf(edge), edge.above()))
                .toList();
        return new Definition(
                table.uuid(),
                schema,
                views,
                TtlRules.deletesRows(table),
                table.engine().endsWith("ReplacingMergeTree"),
                List.copyOf(attention));
    }

    /** Each replica may have UUIDs of its own, so there a view is known by its query and its target's path in Keeper. */
    private String identityOf(ViewEdge edge) {
        return table.isReplicated() && edge.target().isReplicated()
                ? edge.view().select()
                        + edge.target().name()
                        + edge.target().engineClause().replaceFirst(", '[^']*'\\).*", "")
                : edge.view().uuid() + edge.target().uuid();
    }

    /** The table, and those of its views' targets that keep rows. */
    List<TableInfo> holders() {
        return Stream.concat(Stream.of(table), edges.stream().map(ViewEdge::target))
                .filter(holder -> !holder.engine().equals("Null"))
                .toList();
    }

    /** All that an insert reaches, a missing target included. */
    public List<TableName> names() {
        return Stream.concat(
                        Stream.of(table.name()),
                        edges.stream()
                                .flatMap(edge -> Stream.of(
                                        edge.view().name(), edge.view().target())))
                .toList();
    }

    /** The inspection stays valid while the tables in {@link #names} have these digests. */
    public Set<String> digests() {
        return Stream.concat(Stream.of(table), edges.stream().flatMap(edge -> Stream.of(edge.view(), edge.target())))
                .map(TableInfo::digest)
                .collect(Collectors.toSet());
    }
}
