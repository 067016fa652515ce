/**
 * Lets several gateways share one ClickHouse: membership and heartbeats, a lease for each table shard, and calls to a
 * shard's owner. Leases only keep gateways from competing; exactness comes from the writers' fence alone.
 */
@NullMarked
package io.hapax.cluster;

import org.jspecify.annotations.NullMarked;
