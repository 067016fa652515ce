/** The shards of a Distributed table, and the checks for keys that lie on the wrong one. */
@NullMarked
package io.hapax.store.distributed;

import org.jspecify.annotations.NullMarked;
