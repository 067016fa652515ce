/** The exact, off-heap mapping from keys to dense numbers, and sets of those numbers. */
@NullMarked
package io.hapax.dictionary;

import org.jspecify.annotations.NullMarked;
