/** A blocking client for ClickHouse's HTTP interface, and the meaning of ClickHouse's error codes. */
@NullMarked
package io.hapax.clickhouse;

import org.jspecify.annotations.NullMarked;
