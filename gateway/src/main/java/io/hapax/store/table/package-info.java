/** The SQL that the gateway runs on a user's table and its views: snapshots, key lookups and commits. */
@NullMarked
package io.hapax.store.table;

import org.jspecify.annotations.NullMarked;
