package io.hapax.ingest;

import io.hapax.api.InsertResult;
import java.util.Map;
import java.util.Set;

/**
 * The outcome for the first records of a range. Each of them is stored, rejected, or holds no row.
 *
 * @param end the index after the last record that this covers; it covers at least one
 * @param stored how many records are stored, duplicates included
 * @param rejected the reasons, by index
 * @param removed those of the rejected that hold a key which was removed from the table; their other rows are stored
 */
public record RecordsResult(
        int end, int stored, InsertResult rows, Map<Integer, String> rejected, Set<Integer> removed) {}
