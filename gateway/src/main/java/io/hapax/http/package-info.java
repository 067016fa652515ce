/**
 * Serves ClickHouse's HTTP interface. {@code Server} accepts a request and {@code Dispatcher} reads its statement. An
 * insert into a guarded table becomes a {@code GuardedInsert}, a statement that would bypass a guard is refused, and
 * anything else is proxied by a {@code Relay}.
 */
@NullMarked
package io.hapax.http;

import org.jspecify.annotations.NullMarked;
