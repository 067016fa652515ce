/**
 * Primary-key tables. {@link io.hapax.upsert.UpsertWriter} queues each request's rows, {@link io.hapax.upsert.UpsertBatch}
 * merges them into the current rows and logs the changes, and {@link io.hapax.upsert.UpsertState} commits the result.
 */
@NullMarked
package io.hapax.upsert;

import org.jspecify.annotations.NullMarked;
