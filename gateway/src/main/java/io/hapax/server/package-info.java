/** Puts the parts together into a running gateway. */
@NullMarked
package io.hapax.server;

import org.jspecify.annotations.NullMarked;
