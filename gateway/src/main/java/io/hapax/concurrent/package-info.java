/** Threads, clocks and chance, behind interfaces that the simulation replaces. */
@NullMarked
package io.hapax.concurrent;

import org.jspecify.annotations.NullMarked;
