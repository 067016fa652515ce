package io.hapax.testing;

import io.hapax.dictionary.KeyRecords;
import io.hapax.rows.Keys;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.function.UnaryOperator;

/** Looks into {@code hapax.dictionary}, whose rows are runs of keys. */
public final class StoredKeys {
    private StoredKeys() {}

    /** The keys of the rows that meet the condition, in hexadecimal and as often as they are stored. */
    public static List<String> read(UnaryOperator<String> query, String condition) {
        var all = new ArrayList<String>();
        query.apply("SELECT hex(key) FROM hapax.dictionary WHERE " + condition)
                .lines()
                .forEach(row -> {
                    byte[] records = HexFormat.of().parseHex(row);
                    Keys keys = KeyRecords.read(records, 0, records.length);
                    for (int i = 0; i < keys.count(); i++) {
                        all.add(HexFormat.of().formatHex(keys.bytes(), keys.start(i), keys.end(i)));
                    }
                });
        return all;
    }
}
