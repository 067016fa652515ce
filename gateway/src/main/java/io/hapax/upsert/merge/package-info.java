/** A primary-key table's schema and merge engines: how a new row changes the stored one. */
@NullMarked
package io.hapax.upsert.merge;

import org.jspecify.annotations.NullMarked;
