/** Rows and their keys, as they travel from a scanner to a commit. */
@NullMarked
package io.hapax.rows;

import org.jspecify.annotations.NullMarked;
