/** Threads, clocks and randomness, behind interfaces that the simulation replaces. */
@NullMarked
package io.hapax.concurrent;

import org.jspecify.annotations.NullMarked;
