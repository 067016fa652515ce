package io.hapax.kafka;

import io.hapax.api.DedupTable;
import io.hapax.api.GuardOptions;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.cluster.Lease;
import io.hapax.ingest.Ingest;
import io.hapax.ingest.Insert;
import io.hapax.sql.TableName;
import io.hapax.tables.Tables;
import io.hapax.upsert.PrimaryKeyTable;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** The parts of the gateway that sources use. */
record Services(ClickHouse clickHouse, Tables tables, Ingest ingest, SourceOptions options) {
    /** A source reads some records twice, so its table must drop duplicates. */
    DedupTable guardOf(TableName table) throws IOException {
        DedupTable guard = tables.find(table)
                .orElseThrow(() -> SourceException.conflict(
                        "Table " + table + " is not guarded, and a source writes only to a guarded table"));
        if (guard.options().mode() == GuardOptions.Mode.OBSERVE) {
            throw SourceException.conflict(
                    "The guard of " + table + " only observes, so a record that is read again would be stored twice");
        }
        return guard;
    }

    /** Whether this gateway is the one to run the table's sources. */
    boolean runsSourcesOf(TableName table) throws IOException {
        return tables.leasesOf(table).stream().limit(1).anyMatch(Lease::isHeld);
    }

    /** Empty for a guarded table. */
    Optional<PrimaryKeyTable> primaryKeyOf(TableName table) throws IOException {
        if (guardOf(table).options().primaryKey() == null) {
            return Optional.empty();
        }
        PrimaryKeyTable keyed = tables.primaryKeyTables().existing(table);
        if (keyed.upsertSchema().foldsReplaysAgain()) {
            throw SourceException.conflict("Table " + table
                    + " aggregates without an 'event-id.field', so a record that is read again would count twice");
        }
        return Optional.of(keyed);
    }

    /** One attempt at storing rows, which are pure data. */
    Insert insertInto(TableName table, List<String> columns, Map<String, String> changedSettings) throws IOException {
        DedupTable guard = guardOf(table);
        return new Insert(guard, guard.arrive(), columns, ingest.settings(changedSettings), null);
    }
}
