/**
 * The protocol that stores each key of one table once: commit, fence, catch-up and checkpoint. It is plain
 * blocking Java, handed its {@link io.hapax.guard.Store} and {@link io.hapax.guard.Scheduler}, so that a
 * simulation can run it unchanged.
 */
@NullMarked
package io.hapax.guard;

import org.jspecify.annotations.NullMarked;
