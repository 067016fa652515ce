package io.hapax.guard;

import java.util.List;

/**
 * The state of the table that the live keys are known to account for.
 *
 * @param duplicateRows rows that came around the gateway with a key that was already known
 * @param marks one for each bucket of a primary-key table
 */
public record Coverage(
        String tableUuid, String keyTypes, Parts parts, ServerClock clock, long duplicateRows, List<Mark> marks) {
    /** How far a bucket has come; see {@link Mirror}. */
    public record Mark(long offset, long idsBefore, long idsUsed) {}

    static Coverage of(Look look, long duplicateRows) {
        Definition table = look.definition();
        return new Coverage(table.uuid(), table.keyTypes(), look.parts(), look.clock(), duplicateRows, List.of());
    }

    Coverage with(List<Mark> others) {
        return new Coverage(tableUuid, keyTypes, parts, clock, duplicateRows, others);
    }

    boolean isOf(Definition table) {
        return tableUuid.equals(table.uuid()) && keyTypes.equals(table.keyTypes());
    }
}
