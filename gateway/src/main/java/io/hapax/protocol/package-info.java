/**
 * What every kind of table shares: one fenced writer, group commit, snapshots and checkpoints. It is plain blocking Java,
 * handed its {@link io.hapax.protocol.Store} and scheduler, so that a simulation can run it unchanged.
 */
@NullMarked
package io.hapax.protocol;

import org.jspecify.annotations.NullMarked;
