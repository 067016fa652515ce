/**
 * Turns bytes into batches of rows with their keys, and submits them to a table. {@link io.hapax.ingest.InsertDriver}
 * holds the steps that every row takes: scan it, or else have ClickHouse convert it, and submit it. HTTP bodies reach the
 * driver through {@link io.hapax.ingest.StreamInserter}, and Kafka records through {@link
 * io.hapax.ingest.RecordInserter}.
 */
@NullMarked
package io.hapax.ingest;

import org.jspecify.annotations.NullMarked;
