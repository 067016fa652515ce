package io.hapax.ingest;

import io.hapax.clickhouse.ClickHouse;

/** What all inserts of a gateway share on their way to the guards. Thread-safe. */
record IngestContext(ClickHouse clickHouse, BufferBudget budget, Pauses pauses, Ingest.Volatility volatility) {}
