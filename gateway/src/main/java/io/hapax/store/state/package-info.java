/** The SQL on the {@code hapax} database: guards, epochs and their sessions, checkpoints, sources and gateways. */
@NullMarked
package io.hapax.store.state;

import org.jspecify.annotations.NullMarked;
