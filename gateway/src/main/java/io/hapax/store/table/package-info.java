/** The SQL on a user's table and its views: whether it can be guarded, snapshots, commits, key queries and view repairs. */
@NullMarked
package io.hapax.store.table;

import org.jspecify.annotations.NullMarked;
