/** Parses the statements about primary-key tables that the gateway runs itself, in Flink's syntax or ClickHouse's. */
@NullMarked
package io.hapax.upsert.ddl;

import org.jspecify.annotations.NullMarked;
