package io.hapax.api;

import java.util.BitSet;

/**
 * What one shard knows of rows that belong on another.
 *
 * @param held rows whose key that shard holds
 * @param removed as in {@link InsertResult}
 */
public record Verdicts(BitSet held, BitSet removed) {
    public static final Verdicts NONE = new Verdicts(new BitSet(), new BitSet());
}
