/** A blocking client for ClickHouse's HTTP interface. */
@NullMarked
package io.hapax.clickhouse;

import org.jspecify.annotations.NullMarked;
