/** The commands behind {@code load-tests/run}. */
@NullMarked
package io.hapax.load;

import org.jspecify.annotations.NullMarked;
