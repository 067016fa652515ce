/** The schema of a primary-key table, and its merge engines, which work on RowBinary rows and do no I/O. */
@NullMarked
package io.hapax.upsert.merge;

import org.jspecify.annotations.NullMarked;
