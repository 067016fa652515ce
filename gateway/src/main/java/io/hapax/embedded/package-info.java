/**
 * Downloads a real ClickHouse and runs it as a sandboxed child process, for the demo and for a gateway that is given no
 * server. Only start-up uses this package.
 */
@NullMarked
package io.hapax.embedded;

import org.jspecify.annotations.NullMarked;
