/**
 * Stores each key of a guarded table once. {@link io.hapax.dedup.PendingBatch} follows a batch from its keys to its answer,
 * and {@link io.hapax.dedup.DedupState} keeps the keys true to the table meanwhile.
 */
@NullMarked
package io.hapax.dedup;

import org.jspecify.annotations.NullMarked;
