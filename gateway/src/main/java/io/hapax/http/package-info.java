/** Serves ClickHouse's HTTP interface: guarded inserts are filtered, and the rest is relayed. */
@NullMarked
package io.hapax.http;

import org.jspecify.annotations.NullMarked;
