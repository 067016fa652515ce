package io.hapax.guard.simulation;

import java.util.BitSet;
import java.util.List;

/**
 * A commit, and what its gateway could know when it first sent it.
 *
 * @param lookedAt the tick of the gateway's last look
 * @param acknowledged the keys that any gateway had acknowledged
 */
record SentCommit(String token, List<Row> rows, long lookedAt, BitSet acknowledged) {}
