/** One ClickHouse server or the replicas of one shard: connections, pinned settings, health checks and migrations. */
@NullMarked
package io.hapax.store.server;

import org.jspecify.annotations.NullMarked;
