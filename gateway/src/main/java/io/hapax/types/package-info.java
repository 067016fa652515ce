/** ClickHouse's columns and types, described once for every format. */
@NullMarked
package io.hapax.types;

import org.jspecify.annotations.NullMarked;
