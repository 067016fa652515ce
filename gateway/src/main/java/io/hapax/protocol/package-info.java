/**
 * The write protocol that all kinds of table share: one fenced writer, group commit, snapshots and checkpoints. It is plain
 * blocking Java, which is handed its {@link io.hapax.protocol.Store} and scheduler, so the simulation runs it unchanged.
 */
@NullMarked
package io.hapax.protocol;

import org.jspecify.annotations.NullMarked;
