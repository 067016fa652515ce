package io.hapax.store;

import io.hapax.types.Column;
import java.io.IOException;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** Tells which expressions may give another value each time, as {@code now()} does. */
record Volatility(Set<String> functions) {
    /** Of the functions that ClickHouse does not vouch for, {@code hapax_id} is stable: a key keeps its id. */
    static Volatility read(Catalog catalog) throws IOException {
        String sql = """
                SELECT lower(name) FROM system.functions
                WHERE (deterministic = 0 OR origin != 'System') AND name != 'hapax_id'""";
        return new Volatility(Set.copyOf(catalog.query(sql, row -> row.getString(1))));
    }

    /** The columns whose default differs from one evaluation to the next. */
    Set<String> varyingColumns(List<Column> columns) {
        var varying = new HashSet<String>();
        for (int known = -1; known < varying.size(); ) {
            known = varying.size();
            for (Column column : columns) {
                if (varies(Words.of(column.expression()), varying)) {
                    varying.add(column.name());
                }
            }
        }
        return varying;
    }

    boolean varies(Words words, Set<String> varyingColumns) {
        return !Collections.disjoint(words.functions(), functions)
                || !Collections.disjoint(words.names(), varyingColumns);
    }
}
