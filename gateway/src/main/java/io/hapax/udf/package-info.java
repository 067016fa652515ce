/**
 * The SQL functions {@code hapax_id}, {@code hapax_key} and {@code hapax_seen}. ClickHouse runs a {@link
 * io.hapax.udf.FunctionProcess} for them, which calls the gateway; there {@link io.hapax.udf.KeyCasts} makes keys of the arguments.
 */
@NullMarked
package io.hapax.udf;

import org.jspecify.annotations.NullMarked;
