package io.hapax.scan;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.rows.InsertFormat;
import io.hapax.rows.Keys;
import io.hapax.rows.KeysBuilder;
import io.hapax.scan.NativeBatch.Block;
import io.hapax.scan.NativeBatch.Part;
import io.hapax.scan.NativeColumn.Scalar;
import io.hapax.types.ColumnType;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Scans Native, a whole block at a time. ClickHouse wants the blocks of one INSERT to have the same
 * columns, so their names and types are part of the format. For one thread at a time.
 */
final class NativeScanner implements RowScanner {
    /** A dictionary can repeat a long key at a byte a row, so keys are bounded by the size of their block. */
    private static final int MAX_KEY_BYTES_PER_BYTE = 64;

    private static final int MAX_KEY_BYTES = 1 << 29;

    private final ColumnMapping mapping;
    private @Nullable Structure structure;

    /** What the first block declared, as every later one must. */
    private record Structure(InsertFormat format, List<Field> fields) {}

    NativeScanner(ColumnMapping mapping) {
        this.mapping = mapping;
    }

    @Override
    public InsertFormat remainder() {
        return mapping.asSent();
    }

    @Override
    public Scan scan(byte[] bytes, int from, int to, boolean endOfInput, int maxHeapBytes) {
        var in = new Input(bytes, to, endOfInput);
        var keys = new KeysBuilder();
        var blocks = new ArrayList<Block>();
        int rows = 0;
        int at = from;
        FallbackReason declined = null;
        boolean full = false;
        try {
            while (at < to) {
                Block block = readBlock(in, at, keys, maxHeapBytes);
                if (block == null) {
                    full = true;
                    break;
                }
                if (block.rows() > 0) {
                    blocks.add(block);
                    rows += block.rows();
                }
                at = block.to();
            }
        } catch (StopScan stop) {
            declined = stop.reason(endOfInput);
        }
        if (structure == null || rows == 0) {
            return new Scan(null, at, declined, full);
        }
        return new Scan(new NativeBatch(structure.format(), keys.buildFirst(rows), in, blocks), at, declined, full);
    }

    /** Null if the block's rows do not fit within the limit. */
    private @Nullable Block readBlock(Input in, int from, KeysBuilder keys, int maxHeapBytes) {
        int columns = in.varint(from);
        int rowsAt = in.varintEnd(from);
        int rows = in.varint(rowsAt);
        int at = in.varintEnd(rowsAt);
        if (columns == 0) { // ClickHouse reads nothing after such a block
            Scan.require(rows == 0 && in.endsAt(at), FallbackReason.SYNTAX);
            return new Block(from, at, 0, List.of());
        }
        Scan.require(columns <= ColumnMapping.MAX_HEADER_FIELDS, FallbackReason.LIMIT);
        in.advance(at, rows); // a count alone must not ask for room
        if (keys.heapBytes() + Keys.heapBytes(rows, 0) > maxHeapBytes) {
            return null;
        }
        var declared = new ArrayList<InsertFormat.Declared>();
        var names = new ArrayList<byte[]>();
        var types = new ArrayList<ColumnType>();
        var parts = new ArrayList<Part>();
        for (int i = 0; i < columns; i++) {
            int nameEnd = in.skipBinaryString(at);
            int typeEnd = in.skipBinaryString(nameEnd);
            names.add(in.copy(in.varintEnd(at), nameEnd));
            var type = new String(in.copy(in.varintEnd(nameEnd), typeEnd), UTF_8);
            types.add(ColumnType.parse(type));
            declared.add(new InsertFormat.Declared(new String(names.get(i), UTF_8), type));
            if (rows == 0) {
                at = typeEnd;
            } else {
                var prefix = new NativePrefix(in, typeEnd);
                NativeColumn column = prefix.read(types.get(i), 0);
                parts.add(new Part(at, prefix.end(), column));
                at = column.read(in, prefix.end(), rows);
            }
        }
        var block = new Block(from, at, rows, parts);
        List<Field> fields = fieldsOf(declared, names, types);
        return putKeys(in, block, fields, keys, maxHeapBytes) ? block : null;
    }

    private List<Field> fieldsOf(List<InsertFormat.Declared> declared, List<byte[]> names, List<ColumnType> types) {
        if (structure == null) {
            Field[] fields = mapping.fieldsNamed(names);
            for (int i = 0; i < fields.length; i++) {
                Scan.require(
                        !fields[i].isCaptured()
                                || storesAlike(
                                        types.get(i).plain(), fields[i].type().plain()),
                        FallbackReason.TYPE);
            }
            InsertFormat sent = mapping.asSent();
            structure = new Structure(
                    new InsertFormat(sent.columns(), sent.name(), sent.header(), Map.of(), declared), List.of(fields));
        }
        Scan.require(structure.format().structure().equals(declared), FallbackReason.COLUMNS);
        return structure.fields();
    }

    /** Whether a cast from one type to the other leaves the bytes alone. */
    private static boolean storesAlike(ColumnType sent, ColumnType stored) {
        ColumnType.Parameters a = sent.parameters();
        ColumnType.Parameters b = stored.parameters();
        return sent.kind() == stored.kind()
                && sent.width() == stored.width()
                && a.precision() == b.precision()
                && a.scale() == b.scale()
                && a.enumValues().equals(b.enumValues());
    }

    private boolean putKeys(Input in, Block block, List<Field> fields, KeysBuilder keys, int maxHeapBytes) {
        var sources = new Scalar[mapping.keys.length];
        for (int i = 0; i < block.parts().size(); i++) {
            if (fields.get(i).isCaptured()) {
                sources[fields.get(i).capture()] = (Scalar) block.parts().get(i).column();
            }
        }
        long most =
                Math.min(MAX_KEY_BYTES, keys.sizeBytes() + (long) MAX_KEY_BYTES_PER_BYTE * (block.to() - block.from()));
        for (int row = 0; row < block.rows(); row++) {
            for (int key = 0; key < sources.length; key++) {
                if (sources[key] == null) {
                    mapping.keys[key].putNull(keys);
                } else {
                    sources[key].putKey(in, row, mapping.keys[key], keys);
                }
            }
            keys.endKey();
            Scan.require(keys.sizeBytes() <= most, FallbackReason.LIMIT);
            if (keys.heapBytes() > maxHeapBytes) {
                return false;
            }
            if (keys.count() == SpanScanner.SAMPLE_ROWS) {
                keys.expect(block.rows(), in.limit - block.from());
            }
        }
        return true;
    }
}
