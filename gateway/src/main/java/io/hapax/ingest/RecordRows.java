package io.hapax.ingest;

import io.hapax.rows.Batch;
import io.hapax.rows.InsertFormat;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.stream.IntStream;

/**
 * The rows of one record, which are the rows {@code [from, to)} of a batch.
 *
 * @param index the record's place in its list
 * @param converted whether ClickHouse converted the rows
 */
record RecordRows(int index, Batch batch, int from, int to, boolean converted) {
    int count() {
        return to - from;
    }

    /** Joins neighbours that lie next to each other in one batch. */
    @SuppressWarnings("ReferenceEquality")
    static List<RecordRows> merged(List<RecordRows> records) {
        var ranges = new ArrayList<RecordRows>();
        for (int first = 0, next = 1; first < records.size(); next++) {
            RecordRows last = records.get(next - 1);
            if (next == records.size() || records.get(next).batch != last.batch || records.get(next).from != last.to) {
                RecordRows start = records.get(first);
                ranges.add(new RecordRows(start.index, start.batch, start.from, last.to, start.converted));
                first = next;
            }
        }
        return ranges;
    }

    /** Few groups of one format each. Stored one after another, they keep the rows of each key in their order. */
    static List<List<RecordRows>> byFormat(List<RecordRows> records) {
        if (merged(records).stream()
                        .map(record -> record.batch.format())
                        .distinct()
                        .count()
                == 1) {
            return List.of(records);
        }
        var groups = new ArrayList<List<RecordRows>>();
        var open = new LinkedHashMap<InsertFormat, List<RecordRows>>();
        var formatOfKey = new HashMap<ByteBuffer, InsertFormat>();
        for (RecordRows record : records) {
            InsertFormat format = record.batch.format();
            List<ByteBuffer> keys = IntStream.range(record.from, record.to)
                    .mapToObj(record.batch.keys()::wrap)
                    .toList();
            if (keys.stream()
                    .anyMatch(key -> !formatOfKey.getOrDefault(key, format).equals(format))) {
                groups.addAll(open.values());
                open.clear();
                formatOfKey.clear();
            }
            keys.forEach(key -> formatOfKey.put(key, format));
            open.computeIfAbsent(format, any -> new ArrayList<>()).add(record);
        }
        groups.addAll(open.values());
        return groups;
    }
}
