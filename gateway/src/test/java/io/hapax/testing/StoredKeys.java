package io.hapax.testing;

import io.hapax.dictionary.KeyRecords;
import io.hapax.rows.Keys;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.function.UnaryOperator;

/** Looks into {@code hapax.dictionary}, whose rows are runs of keys. */
public final class StoredKeys {
    private StoredKeys() {}

    /** How many different keys the rows that meet the condition hold. */
    public static int count(UnaryOperator<String> query, String condition) {
        var distinct = new HashSet<String>();
        query.apply("SELECT hex(key) FROM hapax.dictionary WHERE " + condition)
                .lines()
                .forEach(row -> {
                    byte[] records = HexFormat.of().parseHex(row);
                    Keys keys = KeyRecords.read(records, 0, records.length);
                    for (int i = 0; i < keys.count(); i++) {
                        distinct.add(HexFormat.of().formatHex(keys.bytes(), keys.start(i), keys.end(i)));
                    }
                });
        return distinct.size();
    }
}
