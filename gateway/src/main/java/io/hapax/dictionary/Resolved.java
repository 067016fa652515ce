package io.hapax.dictionary;

/**
 * The outcome of {@link KeyDictionary#resolve}.
 *
 * @param ids one for each key, in order
 * @param added how many distinct keys were new
 */
@SuppressWarnings("ArrayRecordComponent") // Handed over, never compared.
public record Resolved(long[] ids, int added) {}
