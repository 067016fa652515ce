package io.hapax.ingest;

import io.hapax.rows.Batch;
import io.hapax.rows.InsertFormat;
import io.hapax.rows.Keys;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.stream.IntStream;

/**
 * The rows of one record, which are the rows {@code [from, to)} of a batch.
 *
 * @param index the record's place among its neighbours
 */
record RecordRows(int index, Batch batch, int from, int to) {
    InsertFormat format() {
        return batch.format();
    }

    List<ByteBuffer> keys() {
        Keys keys = batch.keys();
        return IntStream.range(from, to)
                .mapToObj(row -> ByteBuffer.wrap(keys.bytes(), keys.start(row), keys.end(row) - keys.start(row)))
                .toList();
    }

    /** Few groups of one shape each. Stored one after another, they keep the rows of any one key in their order. */
    static List<List<RecordRows>> byShape(List<RecordRows> parcels) {
        if (parcels.stream().allMatch(any -> any.format().equals(parcels.get(0).format()))) {
            return List.of(parcels);
        }
        var groups = new ArrayList<List<RecordRows>>();
        var open = new LinkedHashMap<InsertFormat, List<RecordRows>>();
        var shapeOfKey = new HashMap<ByteBuffer, InsertFormat>();
        for (RecordRows parcel : parcels) {
            InsertFormat shape = parcel.format();
            List<ByteBuffer> keys = parcel.keys();
            if (keys.stream()
                    .anyMatch(key -> !shapeOfKey.getOrDefault(key, shape).equals(shape))) {
                groups.addAll(open.values());
                open.clear();
                shapeOfKey.clear();
            }
            keys.forEach(key -> shapeOfKey.put(key, shape));
            open.computeIfAbsent(shape, any -> new ArrayList<>()).add(parcel);
        }
        groups.addAll(open.values());
        return groups;
    }
}
