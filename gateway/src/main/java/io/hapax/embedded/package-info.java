/** Runs a real ClickHouse as a child process, for a gateway that is given none. */
@NullMarked
package io.hapax.embedded;

import org.jspecify.annotations.NullMarked;
