package io.hapax.load.rig;

import com.dynatrace.hash4j.hashing.Hashing;
import io.hapax.rows.Keys;

/** Stands for a set of rows, in any order. A key that is missing, doubled or swapped changes it. */
public record Contents(long rows, long keyHashSum) {
    public static final Contents NONE = new Contents(0, 0);

    public static Contents of(Keys keys) {
        long sum = 0;
        for (int i = 0; i < keys.count(); i++) {
            sum += Hashing.xxh3_64().hashBytesToLong(keys.bytes(), keys.start(i), keys.end(i) - keys.start(i));
        }
        return new Contents(keys.count(), sum);
    }

    public Contents plus(Contents more) {
        return new Contents(rows + more.rows, keyHashSum + more.keyHashSum);
    }
}
