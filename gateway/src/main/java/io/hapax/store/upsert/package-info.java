/** The ClickHouse tables and views behind a primary-key table. */
@NullMarked
package io.hapax.store.upsert;

import org.jspecify.annotations.NullMarked;
