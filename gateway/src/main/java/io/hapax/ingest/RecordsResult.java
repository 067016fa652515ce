package io.hapax.ingest;

import io.hapax.api.InsertResult;
import java.util.Map;
import java.util.Set;

/**
 * The outcome for the first records of a list. Each of them is stored, empty or rejected.
 *
 * @param taken how many records this covers; at least one
 * @param empty how many of them held no row
 * @param rejected the reasons, by index in the list
 * @param removed those of the rejected that hold a key which was removed from the table; their other rows are stored
 */
public record RecordsResult(
        int taken, InsertResult rows, int empty, Map<Integer, String> rejected, Set<Integer> removed) {}
