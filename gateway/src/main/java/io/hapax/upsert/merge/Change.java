package io.hapax.upsert.merge;

/** The type of a changelog entry. The ordinals are a stored format. */
public enum Change {
    INSERT,
    UPDATE_BEFORE,
    UPDATE_AFTER,
    DELETE
}
