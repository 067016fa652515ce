package io.hapax.load.peers;

import io.hapax.load.traffic.Billing;
import io.hapax.load.traffic.Workload;
import io.hapax.rows.Keys;
import java.util.BitSet;
import java.util.stream.IntStream;

/** A set of keys. One thread at a time, and the new keys of one batch differ from each other. */
interface KeyStore {
    String version() throws Exception;

    /** Adds the keys, and returns which of them were new. */
    BitSet claim(Keys keys) throws Exception;

    /** Fills an empty store with the first billing keys, by its fastest method. */
    default void load(long count) throws Exception {
        for (long from = 0; from < count; from += Workload.BATCH_ROWS) {
            add(Billing.keys(Billing.range(from, Math.min(count, from + Workload.BATCH_ROWS))));
        }
    }

    /** Adds keys that are known to be new. */
    void add(Keys keys) throws Exception;

    static byte[][] arrays(Keys keys) {
        return IntStream.range(0, keys.count()).mapToObj(keys::get).toArray(byte[][]::new);
    }
}
