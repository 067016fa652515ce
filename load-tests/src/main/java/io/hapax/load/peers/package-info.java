/** What people put in front of ClickHouse today, each as a small service. */
@NullMarked
package io.hapax.load.peers;

import org.jspecify.annotations.NullMarked;
