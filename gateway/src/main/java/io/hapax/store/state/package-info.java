/** The SQL on the {@code hapax} database: guards, writers, checkpoints, sources and gateways. */
@NullMarked
package io.hapax.store.state;

import org.jspecify.annotations.NullMarked;
