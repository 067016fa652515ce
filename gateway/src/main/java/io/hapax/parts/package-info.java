/** Works out what happened to a table from {@code system.parts} and {@code system.mutations}. It does no I/O. */
@NullMarked
package io.hapax.parts;

import org.jspecify.annotations.NullMarked;
