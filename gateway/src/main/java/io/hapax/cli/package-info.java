/** The {@code hapax} command. */
@NullMarked
package io.hapax.cli;

import org.jspecify.annotations.NullMarked;
