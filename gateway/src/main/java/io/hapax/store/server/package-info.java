/** Connections to one ClickHouse server or to the replicas of one shard, and the setup of its {@code hapax} database. */
@NullMarked
package io.hapax.store.server;

import org.jspecify.annotations.NullMarked;
