package io.hapax.kafka;

import io.hapax.clickhouse.ClickHouse;
import io.hapax.guard.Guard;
import io.hapax.guard.GuardOptions;
import io.hapax.guard.PrimaryKeyTable;
import io.hapax.guard.Receiver;
import io.hapax.ingest.Ingest;
import io.hapax.ingest.Insert;
import io.hapax.ingest.InsertSettings;
import io.hapax.merge.Write;
import io.hapax.sql.TableName;
import io.hapax.store.Guards;
import java.io.IOException;
import java.util.List;
import java.util.Map;

/** The parts of the gateway that sources use. */
record Services(ClickHouse clickHouse, Guards guards, Ingest ingest, SourceOptions options) {
    /** A source reads some records twice, so it writes only where duplicates are dropped. */
    Guard guardOf(TableName table) throws IOException {
        Guard guard = guards.find(table)
                .orElseThrow(() -> SourceException.conflict(
                        "Table " + table + " is not guarded, and a source writes only to a guarded table"));
        if (guard.options().mode() == GuardOptions.Mode.OBSERVE) {
            throw SourceException.conflict(
                    "The guard of " + table + " only observes, so a record that is read again would be stored twice");
        }
        return guard;
    }

    /** One attempt at storing rows, which are pure data. */
    Insert insertInto(TableName table, List<String> columns, Map<String, String> changedSettings) throws IOException {
        Guard guard = guardOf(table);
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
        Receiver receiver = keyed.receiver(Write.upsert(keyed.rules(), supplied), "");
        return new Insert(receiver, receiver.arrive(), supplied, settings.refusingNulls(), null);
    }
}
