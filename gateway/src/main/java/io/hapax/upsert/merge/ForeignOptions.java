package io.hapax.upsert.merge;

import java.util.Map;
import java.util.regex.Pattern;

/** The options of Fluss and its Flink connector that Hapax does not implement. */
final class ForeignOptions {
    /** These tune how Fluss stores or fetches data, and promise nothing about the table's contents. */
    private static final Pattern IGNORED = Pattern.compile(
            "connector|bootstrap\\.servers|(lookup|scan|sink|client)\\..+"
                    + "|table\\.(log\\.(format|arrow\\..+|tiered\\..+|local-ttl)|kv\\.format(-version)?|statistics\\.columns)");

    /** These tune a lakehouse tier, and mean nothing while that is off. */
    private static final Pattern OF_LAKEHOUSE = Pattern.compile("(table\\.datalake|paimon|iceberg|lance|hudi)\\..+");

    /** The flags that promise something, each with the reason why it cannot be on. */
    private static final Map<String, String> REFUSED = Map.of(
            "table.datalake.enabled",
            "Hapax keeps all rows in ClickHouse, and copies none to a lakehouse",
            "table.datalake.historical-partition.enabled",
            "an expired partition is dropped, and kept in no lakehouse",
            "table.kv.standby-replica.enabled",
            "a second gateway stands by for every table; for the data, set '" + UpsertSchema.REPLICATION_FACTOR + "'",
            "sink.ignore-delete",
            "deletes would be applied all the same; set '" + UpsertSchema.DELETE_BEHAVIOR + "' = 'ignore'");

    private ForeignOptions() {}

    static boolean isOne(String name) {
        return REFUSED.containsKey(name)
                || IGNORED.matcher(name).matches()
                || OF_LAKEHOUSE.matcher(name).matches();
    }

    static void read(Options options) {
        for (String name : options.all()) {
            if (REFUSED.containsKey(name)) {
                options.require(!options.flag(name), "option '" + name + "' cannot be 'true': " + REFUSED.get(name));
            } else if (isOne(name)) {
                var unused = options.text(name);
            }
        }
    }
}
