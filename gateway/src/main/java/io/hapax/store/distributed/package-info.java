/** Reads and stores a Distributed table's topology, computes each row's shard, and scans shards for misplaced keys. */
@NullMarked
package io.hapax.store.distributed;

import org.jspecify.annotations.NullMarked;
