package io.hapax.protocol;

import io.hapax.parts.TableSnapshot;

/**
 * What requests work with while a table is served.
 *
 * @param snapshot the newest that the state has taken in
 * @param ownedSince the logical time since which no other gateway has written the table
 */
public record Serving<S extends TableState>(
        S state, CommitQueue commits, TableSnapshot snapshot, long ownedSince, WriterEpoch epoch) {
    Serving<S> with(TableSnapshot newer) {
        return new Serving<>(state, commits, newer, ownedSince, epoch);
    }
}
