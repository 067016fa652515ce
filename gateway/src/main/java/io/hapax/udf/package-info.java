/** The SQL functions: the process that ClickHouse runs for them, its installation, and the types of their keys. */
@NullMarked
package io.hapax.udf;

import org.jspecify.annotations.NullMarked;
