/**
 * Removes rows from a guarded table on request. {@link io.hapax.cleanup.Deduplication} removes the duplicates that it
 * already holds, {@link io.hapax.cleanup.DuplicateReport} previews that, and {@link io.hapax.cleanup.Erasure} removes
 * given keys for good.
 */
@NullMarked
package io.hapax.cleanup;

import org.jspecify.annotations.NullMarked;
