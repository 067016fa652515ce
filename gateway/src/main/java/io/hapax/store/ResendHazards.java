package io.hapax.store;

import io.hapax.guard.Look;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * Finds why sending a commit again could double rows. A token is remembered for each partition, and only for a table's
 * newest parts. So every table on the way must still know it, and must put each row where it went the first time.
 */
final class ResendHazards {
    private final Catalog catalog;
    private final Look before;
    private final Volatility volatility;

    ResendHazards(Catalog catalog, Look before) throws IOException {
        this.catalog = catalog;
        this.before = before;
        this.volatility = Volatility.read(catalog);
    }

    Optional<String> find(Inspection now) throws IOException {
        if (!before.definition().views().containsAll(now.definition().views())) {
            return Optional.of("a view was replaced after the commit");
        }
        Map<TableName, Set<String>> varying = new HashMap<>();
        Optional<String> hazard = check(now.table(), varying);
        for (Feed feed : now.feeds()) {
            if (hazard.isEmpty()) {
                Set<String> inputs = varying.getOrDefault(feed.source().name(), Set.of());
                Words query = Words.of(feed.view().select());
                hazard = volatility.varies(query, inputs)
                                || (!inputs.isEmpty() && query.names().contains("*"))
                        ? Optional.of("view " + feed.view().name() + " may compute other rows the second time")
                        : check(feed.target(), varying);
            }
        }
        return hazard;
    }

    private Optional<String> check(TableInfo table, Map<TableName, Set<String>> varying) throws IOException {
        Set<String> columns = volatility.varyingColumns(table.columns(catalog));
        varying.put(table.name(), columns);
        if (table.engine().equals("Null")) {
            return Optional.empty();
        }
        if (volatility.varies(Words.of(table.partitionKey()), columns)) {
            return Optional.of("the partition of " + table.name() + " depends on a default such as now()");
        }
        long window = table.isLocalMergeTree() ? table.setting(Inspection.WINDOW) : 0;
        // The other half is left for parts that land between this check and the second sending.
        return partsSince(table) < window / 2
                ? Optional.empty()
                : Optional.of("its token may have left the deduplication window of " + table.name());
    }

    /** An upper bound on the parts inserted since the look before the commit. */
    private long partsSince(TableInfo table) throws IOException {
        return catalog.number("""
                SELECT max(max_block_number) - maxIf(max_block_number, modification_time < %d)
                FROM system.parts WHERE %s""".formatted(before.clock().time(), Backend.about(table.name())));
    }
}
