/** Keeps a key unique across the shards of a Distributed table, on top of one writer for each shard. */
@NullMarked
package io.hapax.sharding;

import org.jspecify.annotations.NullMarked;
