package io.hapax.store.table;

import io.hapax.store.server.Catalog;
import io.hapax.store.server.SqlIdentifiers;
import io.hapax.types.Column;
import java.io.IOException;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;

/** Tells which expressions may give another value each time, as {@code now()} does. */
public record Volatility(Set<String> functions) {
    /**
     * Releases before 26.5 do not say which of their functions are deterministic. These are the ones that later releases
     * mark as not, in lower case.
     */
    private static final Pattern VARYING = Pattern.compile("""
            (rand|now|generate|dict|joinget|current|block|rownumber|filesystem|server|shard|timeseries|lowcardinality
            |initial_?query|arraypartial|enabled|default(profiles|roles)|get(macro|.*setting|oskernel|server)).*
            |array(join|shuffle|randomsample)|auth(enticated)?user|user|(full)?hostname|fqdn|displayname|tcpport
            |connection_?id|query_?id|transactionid|curdate|today|yesterday|utc_?timestamp|timezone|datetimetouuidv7
            |database|schema|version|revision|buildid|(zookeepersession)?uptime|file|fuzzbits|hascolumnintable
            |isconstant|dumpcolumnstructure|tocolumntypename|catboostevaluate|naivebayesclassifier""", Pattern.COMMENTS);

    /** User-defined functions count as volatile, except {@code hapax_id}: a key keeps its id. */
    public static Volatility read(Catalog catalog) throws IOException {
        String sql = """
                SELECT lower(name), origin != 'System', has([1, COLUMNS('^deterministic$')], 0)
                FROM system.functions WHERE name NOT IN ('hapax_id', 'hapax_id_impl')""";
        var functions = new HashSet<String>();
        catalog.query(sql, row -> {
            String name = row.getString(1);
            return (row.getBoolean(2)
                            || row.getBoolean(3)
                            || VARYING.matcher(name).matches())
                    && functions.add(name);
        });
        return new Volatility(Set.copyOf(functions));
    }

    /** The columns whose default differs from one evaluation to the next. */
    public Set<String> varyingColumns(List<Column> columns) {
        var varying = new HashSet<String>();
        for (int known = -1; known < varying.size(); ) {
            known = varying.size();
            for (Column column : columns) {
                if (varies(SqlIdentifiers.of(column.expression()), varying)) {
                    varying.add(column.name());
                }
            }
        }
        return varying;
    }

    public boolean varies(SqlIdentifiers words, Set<String> varyingColumns) {
        return !Collections.disjoint(words.functions(), functions)
                || !Collections.disjoint(words.names(), varyingColumns);
    }
}
