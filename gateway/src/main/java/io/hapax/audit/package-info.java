/** The table that records dropped duplicates, and how each differs from the stored row. */
@NullMarked
package io.hapax.audit;

import org.jspecify.annotations.NullMarked;
