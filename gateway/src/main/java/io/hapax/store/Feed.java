package io.hapax.store;

import io.hapax.sql.TableName;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;

/** A materialized view, the table whose inserts feed it, and the table that it fills. */
record Feed(TableInfo source, TableInfo view, TableInfo target) {
    /** All that an insert into the table reaches, each after the one that feeds it. */
    static List<Feed> below(Catalog catalog, TableInfo table) throws IOException {
        var feeds = new ArrayList<Feed>();
        var seen = new HashSet<TableName>();
        var sources = new ArrayDeque<>(List.of(table));
        while (!sources.isEmpty()) {
            TableInfo source = sources.remove();
            for (TableName name : source.dependents()) {
                Optional<TableInfo> view = seen.add(name) ? TableInfo.read(catalog, name) : Optional.empty();
                if (view.isPresent()) {
                    // A view whose target is missing fails every insert, and stands in for it here.
                    TableInfo target =
                            TableInfo.read(catalog, view.get().target()).orElse(view.get());
                    feeds.add(new Feed(source, view.get(), target));
                    sources.add(view.get());
                    sources.add(target);
                }
            }
        }
        return feeds;
    }
}
