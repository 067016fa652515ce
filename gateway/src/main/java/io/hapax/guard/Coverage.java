package io.hapax.guard;

/**
 * The state of the table that the live keys are known to account for.
 *
 * @param duplicateRows rows that came around the gateway with a key that was already known
 */
public record Coverage(String tableUuid, String keyTypes, Parts parts, ServerClock clock, long duplicateRows) {
    static Coverage of(Look look, long duplicateRows) {
        Definition table = look.definition();
        return new Coverage(table.uuid(), table.keyTypes(), look.parts(), look.clock(), duplicateRows);
    }

    boolean isOf(Definition table) {
        return tableUuid.equals(table.uuid()) && keyTypes.equals(table.keyTypes());
    }
}
