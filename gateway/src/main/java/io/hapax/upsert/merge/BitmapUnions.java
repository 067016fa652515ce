package io.hapax.upsert.merge;

import io.netty.buffer.ByteBuf;
import java.util.HashMap;
import java.util.Map;
import org.roaringbitmap.longlong.Roaring64NavigableMap;

/**
 * One key's {@code rbm32} and {@code rbm64} columns while a request's rows are merged into them. They are decoded once and
 * encoded once, so that each row costs only its own members. For one thread.
 */
final class BitmapUnions {
    /** The key's row before the request. */
    final byte[] before;

    private final UpsertSchema schema;
    private final Map<Integer, Roaring64NavigableMap> members = new HashMap<>();

    BitmapUnions(UpsertSchema schema, byte[] before) {
        this.schema = schema;
        this.before = before;
    }

    /** Takes over the row's members, and writes the row without them. */
    ByteBuf drain(Row row, ByteBuf out) {
        schema.unitedColumns.stream()
                .forEach(column -> Bitmaps.addAll(
                        schema.layout.idBytes(column),
                        row.value(column),
                        members.computeIfAbsent(column, any -> new Roaring64NavigableMap())));
        return row.copyOnly(column -> !schema.unitedColumns.get(column), out);
    }

    /** Writes the drained row with all members back in it. */
    ByteBuf fill(Row drained, ByteBuf out) {
        for (int column = 0; column < drained.width(); column++) {
            Roaring64NavigableMap union = members.get(column);
            if (union == null || union.isEmpty()) {
                drained.copy(column, out);
            } else {
                Bitmaps.write(schema.layout.idBytes(column), union, out);
            }
        }
        return out;
    }
}
