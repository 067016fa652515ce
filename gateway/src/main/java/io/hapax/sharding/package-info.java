/** Keeps a key unique across the shards of a Distributed table, each of which has a writer of its own. */
@NullMarked
package io.hapax.sharding;

import org.jspecify.annotations.NullMarked;
