/** Turns a sender's bytes into batches for a guard, by scanning them or by having ClickHouse convert them. */
@NullMarked
package io.hapax.ingest;

import org.jspecify.annotations.NullMarked;
