/** The SQL behind the guards: their tables, their sessions, the {@code hapax} database, and which guards there are. */
@NullMarked
package io.hapax.store;

import org.jspecify.annotations.NullMarked;
