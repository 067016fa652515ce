package io.hapax.kafka;

import io.hapax.api.BatchSink;
import io.hapax.api.DedupTable;
import io.hapax.api.GuardOptions;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.cluster.Lease;
import io.hapax.ingest.Ingest;
import io.hapax.ingest.Insert;
import io.hapax.ingest.InsertSettings;
import io.hapax.sql.TableName;
import io.hapax.tables.Tables;
import io.hapax.upsert.PrimaryKeyTable;
import io.hapax.upsert.merge.Write;
import java.io.IOException;
import java.util.List;
import java.util.Map;

/** The parts of the gateway that sources use. */
record Services(ClickHouse clickHouse, Tables guards, Ingest ingest, SourceOptions options) {
    /** A source reads some records twice, so it writes only where duplicates are dropped. */
    DedupTable guardOf(TableName table) throws IOException {
        DedupTable guard = guards.find(table)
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
        return guards.leasesOf(table).stream().limit(1).anyMatch(Lease::isHeld);
    }

    /** One attempt at storing rows, which are pure data. */
    Insert insertInto(TableName table, List<String> columns, Map<String, String> changedSettings) throws IOException {
        DedupTable guard = guardOf(table);
        InsertSettings settings = ingest.settings(changedSettings);
        if (guard.options().primaryKey() == null) {
            return new Insert(guard, guard.arrive(), columns, settings, null);
        }
        PrimaryKeyTable keyed = guards.primaryKeyTables().existing(table);
        if (keyed.rules().foldsReplaysAgain()) {
            throw SourceException.conflict("Table " + table
                    + " aggregates without an 'event-id.field', so a record that is read again would count twice");
        }
        List<String> supplied = columns.isEmpty() ? keyed.rules().writable() : columns;
        BatchSink receiver = keyed.receiver(Write.upsert(keyed.rules(), supplied), "");
        return new Insert(receiver, receiver.arrive(), supplied, settings.refusingNulls(), null);
    }
}
