package io.hapax.kafka;

import io.hapax.clickhouse.ClickHouse;
import io.hapax.guard.Guard;
import io.hapax.guard.GuardOptions;
import io.hapax.ingest.Ingest;
import io.hapax.sql.TableName;
import io.hapax.store.Guards;
import java.io.IOException;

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
}
