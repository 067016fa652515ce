package io.hapax.store.table;

import io.hapax.sql.TableName;
import io.hapax.store.server.Catalog;
import io.hapax.store.server.TableInfo;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * A materialized view, the table whose inserts feed it, and the table that it fills.
 *
 * @param above the views through which rows reach its source
 */
public record ViewEdge(TableInfo source, TableInfo view, TableInfo target, List<TableName> above) {

    private record Source(TableInfo table, List<TableName> above) {}

    /** All that an insert into the table reaches, each after the one that feeds it. */
    public static List<ViewEdge> below(Catalog catalog, TableInfo table) throws IOException {
        var edges = new ArrayList<ViewEdge>();
        var seen = new HashSet<TableName>();
        var sources = new ArrayDeque<>(List.of(new Source(table, List.of())));
        while (!sources.isEmpty()) {
            Source source = sources.remove();
            for (TableName name : source.table.dependents()) {
                Optional<TableInfo> view = seen.add(name) ? TableInfo.read(catalog, name) : Optional.empty();
                if (view.isPresent()) {
                    // A view whose target is missing fails every insert, and stands in for it here.
                    TableInfo target =
                            TableInfo.read(catalog, view.get().target()).orElse(view.get());
                    edges.add(new ViewEdge(source.table, view.get(), target, source.above));
                    List<TableName> above = Stream.concat(source.above.stream(), Stream.of(name))
                            .toList();
                    sources.add(new Source(view.get(), above));
                    sources.add(new Source(target, above));
                }
            }
        }
        return edges;
    }
}
