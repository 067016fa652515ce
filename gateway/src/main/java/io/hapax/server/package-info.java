/** Wires the other packages into a running {@link io.hapax.server.Gateway}, and stops them in order. */
@NullMarked
package io.hapax.server;

import org.jspecify.annotations.NullMarked;
