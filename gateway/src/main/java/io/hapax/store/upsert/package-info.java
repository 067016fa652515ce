/** The SQL behind a primary-key table: its storage table, its views, and the removal of expired data. */
@NullMarked
package io.hapax.store.upsert;

import org.jspecify.annotations.NullMarked;
