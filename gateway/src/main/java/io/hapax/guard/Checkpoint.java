package io.hapax.guard;

import io.hapax.dictionary.SlotSet;
import java.util.List;

/**
 * A guard's state at a moment with no commit in flight.
 *
 * @param live the slots of the keys that count as stored
 */
public record Checkpoint(long sequence, Lineage lineage, SlotSet live, Coverage coverage, List<Doubt> doubts) {}
