package io.hapax.parts;

import java.util.Map;

/**
 * One command of a row of {@code system.mutations}.
 *
 * @param blocks the number that it drew in each partition; under the empty id where the table has one sequence
 */
public record Mutation(String id, Map<String, Long> blocks, Effect effect, boolean done) {

    /** What it can do to the table's keys. */
    public enum Effect {
        NONE,
        /** It removes rows whose keys stay duplicates: it applies the table's TTL, or is a cleanup by Hapax. */
        EXPIRES,
        DELETES,
        /** It writes a key column, or is not understood. */
        CHANGES_KEYS;

        public boolean removesKeys() {
            return this == DELETES || this == CHANGES_KEYS;
        }
    }

    /** The version of a part of that partition once this has been applied to it. */
    long versionIn(String partition) {
        return blocks.getOrDefault(partition, blocks.getOrDefault("", PartFilter.BEFORE_FIRST_BLOCK));
    }
}
