/**
 * Reads as much of a client's SQL as tells which tables it writes, with a lexer that follows ClickHouse's. It also
 * quotes names and text for the gateway's own SQL.
 */
@NullMarked
package io.hapax.sql;

import org.jspecify.annotations.NullMarked;
