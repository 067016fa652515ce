package io.hapax.protocol;

import io.hapax.parts.TableSnapshot;

/**
 * What requests work with.
 *
 * @param snapshot the last that has been taken in
 * @param ownedSince a stamp since which no other gateway has written the table
 */
public record Serving<S extends TableState>(
        S state, CommitQueue commits, TableSnapshot snapshot, long ownedSince, WriterEpoch owner) {}
